import { DavitError } from '../../../base/error.ts';
import { releaseKey } from '../../../release/types.ts';
import { ownerNamespaces } from '../names.ts';
import { type AppRecord, type Installation, latestOf, liveIn } from '../record.ts';
import { describeApp } from '../values/facts.ts';

type Wanted = Omit<Installation, 'isConfined'>;

/** Both would own one account and one set of databases. */
function refuseTwin(other: AppRecord, { releases }: Wanted): void {
  const keys = new Set(releases.map(releaseKey));
  const taken = liveIn(other)
    .flatMap((one) => one.releases)
    .find((release) => keys.has(releaseKey(release)));
  if (!taken) return;
  throw new DavitError(
    'managed-elsewhere',
    `the App ${other.manager.name} has the release ${releaseKey(taken)} already`,
    { hint: 'Remove one of the two, or give this one another owner or instance.' },
  );
}

/** A sub-chart's name can spell another app's namespace, where claims and passwords wait for a reinstall. */
function refuseKeptData(other: AppRecord, { identity, namespaces, manifest }: Wanted): void {
  const keeper = latestOf(other)?.identity;
  if (!keeper) return;
  const isHeir = (shared: boolean): boolean =>
    keeper.name === identity.name && (keeper.owner === identity.owner || shared || manifest.type === 'middleware');
  const taken = namespaces.find(
    ({ name, shared }) =>
      other.kept.namespaces.includes(name) && !ownerNamespaces(identity.owner).includes(name) && !isHeir(shared),
  );
  if (!taken) return;
  const { name, namespace } = other.manager;
  throw new DavitError(
    'forbidden-namespace',
    `${identity.name} would go into ${taken.name}, which keeps the data of ${describeApp(keeper)}`,
    { hint: `If that data may go: davit app uninstall ${name} -n ${namespace} --delete-data` },
  );
}

/** An app id has only 32 bits, and two owners may have one zone. */
function refuseSameHost(other: AppRecord, { identity }: Wanted): void {
  for (const { identity: theirs } of liveIn(other)) {
    // Every client of a shared server names that server's hosts.
    const hostsOf = ({ hosts, sharedHosts }: Wanted['identity']): string[] =>
      [hosts, theirs.name === identity.name ? {} : sharedHosts]
        .flatMap((some) => Object.values(some))
        .map((host) => host.replace(/:\d+$/, ''));
    const host = hostsOf(identity).find((one) => hostsOf(theirs).includes(one));
    if (host)
      throw new DavitError('app-conflict', `${identity.name} would answer at ${host}, as ${describeApp(theirs)} does`, {
        hint: 'Each owner needs a zone of their own, and each of their apps a name with an app id of its own.',
      });
  }
}

/** Refuses the releases, the kept data and the hosts that the namespace's other Apps have. */
export function refuseTaken(others: readonly AppRecord[], wanted: Wanted): void {
  for (const check of [refuseTwin, refuseKeptData, refuseSameHost]) for (const other of others) check(other, wanted);
}

import { DavitError } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { accessProvisioners } from './access/provisioners.ts';
import { middlewareProvisioner } from './middleware/provisioner.ts';
import type { Provision, ProvisionContext, Provisioner, ProvisionPlan } from './provision.ts';
import { type AppRun, secretsIn } from './run.ts';

export interface Checked {
  provision: Provision;
  plan: ProvisionPlan;
}

export function provisionerOf({ type, title }: Provision): Provisioner {
  const provisioner = new Map(
    Object.entries({ ...accessProvisioners, middleware: middlewareProvisioner as Provisioner }),
  ).get(type);
  if (provisioner) return provisioner;
  throw new DavitError('unreadable-record', `${title} was made by a newer Davit`, { hint: 'Upgrade Davit.' });
}

export function contextOf(app: AppRun): ProvisionContext {
  const { record, signal, session, request, warn } = app;
  if (!record.platform) throw new DavitError('reference-not-found', `there is no Platform ${request.spec.platform}`);
  const keep = (secrets: Record<string, string | undefined>): Promise<void> => {
    for (const [key, value] of Object.entries(secrets)) {
      if (value === undefined) delete record.secrets[key];
      else record.secrets[key] = value;
    }
    return app.save();
  };
  const references = { ...request.references, signal };
  return {
    platform: record.platform,
    references,
    kube: session.kube,
    secrets: secretsIn(record.secrets),
    keep,
    warn,
    signal,
  };
}

/** Those that need something. It makes no write. */
export async function checkProvisions(app: AppRun, provisions: readonly Provision[]): Promise<Checked[]> {
  const checked = await mapLimited(provisions, 8, async (provision) => ({
    provision,
    plan: await provisionerOf(provision).check(provision, contextOf(app)),
  }));
  return checked.filter(({ plan }) => plan.creates.length + plan.changes.length > 0);
}

/** All have ended before a failure is told, so that an undo never races one. */
export async function ensureProvisions(app: AppRun, checked: readonly Checked[]): Promise<void> {
  const ended = await Promise.allSettled(
    checked.map(async ({ provision, plan }) => {
      app.signal.throwIfAborted();
      app.progress('applying', provision.title);
      await provisionerOf(provision).ensure(provision, contextOf(app), plan);
    }),
  );
  for (const result of ended) if (result.status === 'rejected') throw result.reason;
}

/** Gives the parts that were kept for their data. */
export async function removeProvision(app: AppRun, provision: Provision, deleteData: boolean): Promise<string[]> {
  const { kept } = app.record;
  app.progress('deleting', provision.title);
  const left = await provisionerOf(provision).remove(provision, contextOf(app), { deleteData });
  kept.provisions = [
    ...kept.provisions.filter(({ id }) => id !== provision.id),
    ...(left.length > 0 ? [provision] : []),
  ];
  return left;
}

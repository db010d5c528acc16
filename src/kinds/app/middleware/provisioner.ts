import { DavitError } from '../../../base/error.ts';
import type { ProvisionPlan, Provisioner } from '../provision.ts';
import { withDriver } from './link.ts';
import { serverKinds } from './servers.ts';
import type { Claim, Driver, Holdings } from './types.ts';

// Records hold these phrases, and `undo` is given them back.
const accountPart = ({ account }: Claim): string => `account ${account}`;
const loginPart = ({ account }: Claim): string => `login of ${account}`;
const storePart = ({ type }: Claim, name: string): string => `${serverKinds[type].noun} ${name}`;

const isPrefix = ({ type }: Claim, name: string): boolean => type !== 'nats' && name.endsWith('*');

/** The existing stores that a granted name stands for. */
function storesUnder(claim: Claim, name: string, { existing }: Holdings): string[] {
  return existing.filter((store) => (isPrefix(claim, name) ? store.startsWith(name.slice(0, -1)) : store === name));
}

function ownedStores(claim: Claim, holdings: Holdings): string[] {
  return [...new Set(holdings.own.flatMap((name) => storesUnder(claim, name, holdings)))];
}

function taken(claim: Claim, part: string): DavitError {
  return new DavitError('middleware-taken', `the ${part} exists, and was not made for this app`, {
    hint: `Davit leaves it alone. Rename or remove it, or install ${claim.app.name} against another server.`,
  });
}

interface Survey extends ProvisionPlan {
  holdings: Holdings;
  /** The stores that need `addStore`. */
  pending: string[];
}

async function survey(claim: Claim, driver: Driver): Promise<Survey> {
  const holdings = await driver.inspect();
  const { account, own, unfinished = [] } = holdings;
  if (account === 'foreign') throw taken(claim, accountPart(claim));
  const found: Survey = { holdings, pending: [], creates: [], changes: [] };
  if (account === 'absent') found.creates.push(accountPart(claim));
  if (account === 'locked') found.creates.push(loginPart(claim));
  if (account === 'outdated') found.changes.push(accountPart(claim));
  const owned = ownedStores(claim, holdings);
  for (const { name } of claim.stores) {
    const present = storesUnder(claim, name, holdings);
    const foreign = present.find((store) => !owned.includes(store));
    if (foreign !== undefined) throw taken(claim, storePart(claim, foreign));
    const isNew = isPrefix(claim, name) ? !own.includes(name) : present.length === 0;
    if (!isNew && own.includes(name) && !unfinished.includes(name)) continue;
    found.pending.push(name);
    found[isNew ? 'creates' : 'changes'].push(storePart(claim, name));
  }
  const contents = await driver.planContents?.(owned);
  found.creates.push(...(contents?.creates ?? []));
  found.changes.push(...(contents?.changes ?? []));
  return found;
}

/** Deletes these grants with their stores. A prefix takes only what the app made under it, not what has its own grant. */
async function dropStores(claim: Claim, driver: Driver, holdings: Holdings, names: readonly string[]): Promise<void> {
  for (const name of names) {
    for (const store of storesUnder(claim, name, holdings))
      if (store === name || !holdings.own.includes(store)) await driver.deleteStore(store);
    await driver.revoke?.(name);
  }
}

export const middlewareProvisioner: Provisioner<Claim> = {
  check: ({ spec: claim }, context) =>
    withDriver(claim, context, async (driver) => {
      const { creates, changes } = await survey(claim, driver);
      return { creates, changes };
    }),

  ensure: ({ spec: claim }, context) =>
    withDriver(claim, context, async (driver) => {
      if (!context.secrets.get(claim.passwordKey)) throw new Error("the app's record holds no password for it");
      const { holdings, pending } = await survey(claim, driver);
      if (holdings.account !== 'ready') await driver.openAccount();
      for (const name of pending) await driver.addStore(name, holdings.existing.includes(name));
      await driver.fillContents?.();
    }),

  undo: ({ spec: claim }, context, created) =>
    withDriver(claim, context, async (driver) => {
      const holdings = await driver.inspect();
      if (holdings.account === 'foreign') return;
      const made = holdings.own.filter((name) => created.includes(storePart(claim, name)));
      const isNewAccount = created.includes(accountPart(claim));
      const isOpen = holdings.account === 'ready' || holdings.account === 'outdated';
      if (isOpen && (isNewAccount || created.includes(loginPart(claim)))) await driver.lockAccount();
      await dropStores(claim, driver, holdings, made);
      const left = ownedStores(claim, holdings).filter((name) => !made.includes(name));
      await driver.undoContents?.(left, created);
      if (isNewAccount && made.length === holdings.own.length) await driver.dropAccount();
    }),

  remove: ({ spec: claim }, context, { deleteData }) =>
    withDriver(claim, context, async (driver) => {
      const holdings = await driver.inspect();
      const { account } = holdings;
      if (account === 'foreign') return [];
      if (account === 'ready' || account === 'outdated') await driver.lockAccount();
      if (!deleteData) return ownedStores(claim, holdings).map((name) => storePart(claim, name));
      await dropStores(claim, driver, holdings, holdings.own);
      await driver.dropAccount();
      return [];
    }),
};

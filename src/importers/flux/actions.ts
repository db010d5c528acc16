import * as z from 'zod';
import { parseDuration } from '../../base/duration.ts';
import { duration } from '../../spec/fields.ts';
import { optionsOf, type Place } from '../foreign-object.ts';

const flag = z.boolean();
const everyAction = { timeout: duration, disableHooks: flag, disableWait: flag };
const remediation = { retries: z.int(), remediateLastFailure: flag, ignoreTestFailures: flag };
const applyMode = z.enum(['auto', 'enabled', 'disabled']);
const deploying = {
  ...everyAction,
  disableWaitForJobs: flag,
  disableOpenAPIValidation: flag,
  disableSchemaValidation: flag,
  disableTakeOwnership: flag,
  crds: z.enum(['Skip', 'Create', 'CreateReplace']),
  strategy: optionsOf({ name: z.enum(['RemediateOnFailure', 'RetryOnFailure']), retryInterval: duration }),
};
const replacing = { force: flag, cleanupOnFail: flag, serverSideApply: applyMode };

/** How Flux runs each Helm action. Orkestra passes the same blocks on. */
export const actionFields = {
  timeout: duration.optional(),
  install: optionsOf({
    ...deploying,
    remediation: optionsOf(remediation),
    serverSideApply: flag,
    createNamespace: flag,
    replace: flag,
    skipCRDs: flag,
  }),
  upgrade: optionsOf({
    ...deploying,
    ...replacing,
    remediation: optionsOf({ ...remediation, strategy: z.enum(['rollback', 'uninstall']) }),
    preserveValues: flag,
    chartNameChangeStrategy: z.enum(['Reinstall', 'InPlaceUpdate']),
  }),
  rollback: optionsOf({ ...everyAction, ...replacing, disableWaitForJobs: flag, recreate: flag }),
  uninstall: optionsOf({
    ...everyAction,
    keepHistory: flag,
    deletionPropagation: z.enum(['background', 'foreground', 'orphan']),
  }),
};

export type Actions = z.output<z.ZodObject<typeof actionFields>>;
type Switch = 'disableHooks' | 'disableWait' | 'disableWaitForJobs' | 'disableSchemaValidation';

const actionNames = ['install', 'upgrade', 'rollback', 'uninstall'] as const;

/** Davit has one setting where Flux has one for each action. Install and upgrade count even when they say nothing. */
function sharedSwitch(actions: Actions, name: Switch, place: Place): boolean {
  const settings = actionNames.flatMap((action) => {
    const isOn = (actions[action] as Partial<Record<Switch, boolean>> | undefined)?.[name];
    return isOn !== undefined || action === 'install' || action === 'upgrade' ? [{ action, isOn }] : [];
  });
  const on = settings.find(({ isOn }) => isOn);
  const off = settings.find(({ isOn }) => !isOn);
  if (on && off)
    place.at(on.action, name).refuse(`one setting serves every action, so set ${off.action}.${name} too, or remove it`);
  return on !== undefined;
}

function longestTimeout(actions: Actions & { test?: { timeout?: string } }): string {
  const { timeout = '5m', install, upgrade, rollback, uninstall, test } = actions;
  return [
    install?.timeout ?? timeout,
    upgrade?.timeout ?? timeout,
    rollback?.timeout,
    uninstall?.timeout,
    test?.timeout,
  ]
    .filter((text) => text !== undefined)
    .reduce((longest, text) => (parseDuration(text) > parseDuration(longest) ? text : longest));
}

function skipsCrds({ install, upgrade }: Actions, place: Place): boolean {
  const isSkipped = install?.crds === 'Skip' || (install?.crds === undefined && install?.skipCRDs === true);
  const [matching, other] = isSkipped ? ['Skip', 'CreateReplace'] : ['CreateReplace', 'Skip'];
  if (upgrade?.crds !== undefined && upgrade.crds !== matching) {
    const advice = `CRDs are either kept up to date or left alone, so write ${matching} here, or ${other} here and under install`;
    place.at('upgrade', 'crds').refuse(advice);
  }
  return isSkipped;
}

/** Flux's default leaves a failed upgrade in place. That is followed only where the file asks for it. */
export function rollsBack({ upgrade }: Actions, place: Place): boolean {
  const isOn = upgrade?.strategy?.name !== 'RetryOnFailure' && upgrade?.remediation?.remediateLastFailure !== false;
  if (!isOn) place.at('upgrade').refuseAny(upgrade, { cleanupOnFail: 'only a rollback cleans up, so allow that' });
  return isOn;
}

function checkOthers(actions: Actions, place: Place): void {
  const { upgrade, uninstall } = actions;
  place.at('upgrade').refuseAny(upgrade, {
    preserveValues: 'write every value down: `helm get values` prints those that the release has now',
  });
  place.at('uninstall').refuseAny(uninstall, {
    keepHistory: 'remove it, and use `davit uninstall --keep-history` when the time comes',
  });
  if (uninstall?.deletionPropagation === 'orphan')
    place.at('uninstall', 'deletionPropagation').refuse('annotate what must stay with helm.sh/resource-policy: keep');
  for (const action of ['install', 'upgrade', 'rollback'] as const) {
    const mode = actions[action]?.serverSideApply;
    if (mode === false || mode === 'disabled')
      place.at(action, 'serverSideApply').refuse('objects are always applied server-side, so remove it');
  }
  for (const action of ['upgrade', 'rollback'] as const) {
    if (actions[action]?.force)
      place
        .at(action, 'force')
        .warn('is not needed to overwrite changed fields; for an immutable one, list its object under recreate');
  }
  if (upgrade?.remediation?.strategy === 'uninstall')
    place.at('upgrade', 'remediation', 'strategy').warn('is not followed: a failed upgrade is never uninstalled');
  if (upgrade?.chartNameChangeStrategy === 'Reinstall')
    place.at('upgrade', 'chartNameChangeStrategy').warn('is not followed: a renamed chart is upgraded in place');
}

/** The fields of a release that stand for Flux's action blocks. */
export function convertActions(actions: Actions, place: Place) {
  checkOthers(actions, place);
  const wait = !sharedSwitch(actions, 'disableWait', place);
  const ignoresJobs = wait && sharedSwitch(actions, 'disableWaitForJobs', place);
  const ownership = [actions.install?.disableTakeOwnership, actions.upgrade?.disableTakeOwnership];
  return {
    timeout: longestTimeout(actions),
    wait,
    readiness: ignoresJobs ? [{ kind: 'Job', group: 'batch', ignore: true as const }] : [],
    takeOwnership: ownership.includes(false) && !ownership.includes(true),
    skipCrds: skipsCrds(actions, place),
    skipHooks: sharedSwitch(actions, 'disableHooks', place),
    skipSchemaValidation: sharedSwitch(actions, 'disableSchemaValidation', place),
  };
}

// The core's plans, masked once more with all that the dashboard knows of a release.
import type { Json } from '../../base/json.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import type * as core from '../../release/plan.ts';
import { SecretValues } from '../../release/secret-values.ts';
import type { ObjectPlan, ReleasePlan } from '../api.ts';
import { asSecret, passwordsInTheOpen } from './credentials.ts';

/** A live value, or one of a chart that is not installed yet, is in no record. */
function passwordsOf(objects: readonly core.ObjectPlan[]): SecretValues {
  const passwords = objects.flatMap(({ ref, fields = [], object }) => {
    if (ref.kind === 'CustomResourceDefinition') return [];
    const changed = fields.flatMap(({ path, before = null, after = null }) =>
      passwordsInTheOpen([before, after], /([^.["\]]+)"?\]?(\.value)?$/.exec(path)?.[1]),
    );
    return [...changed, ...passwordsInTheOpen(object ?? null)];
  });
  const secrets = new SecretValues(objects.map(({ ref }) => ref.name));
  secrets.addObject(asSecret(passwords));
  return secrets;
}

export function shownObjects(
  objects: readonly core.ObjectPlan[],
  secrets: Pick<SecretValues, 'mask' | 'maskJson'>,
): ObjectPlan[] {
  const own = passwordsOf(objects);
  const mask = (value: Json): Json => own.maskJson(secrets.maskJson(value));
  const shown = (value: Json | undefined): Json | undefined => (value === undefined ? undefined : mask(value));
  return objects.map(({ ref, action, reason, unchecked, fields, object }) => ({
    ref,
    action,
    reason: reason && secrets.mask(reason),
    unchecked: unchecked && secrets.mask(unchecked),
    fields: fields?.map(({ path, before, after, owner }) => ({
      path: secrets.mask(path),
      before: shown(before),
      after: shown(after),
      owner,
    })),
    manifest: object && writeYaml(mask(object)),
  }));
}

export function shownPlan(plan: core.ReleasePlan, secrets: Pick<SecretValues, 'mask' | 'maskJson'>): ReleasePlan {
  const { name, namespace, action, revision, chart, hooks } = plan;
  const warnings = plan.warnings.map((warning) => secrets.mask(warning));
  return { name, namespace, action, revision, chart, hooks, warnings, objects: shownObjects(plan.objects, secrets) };
}

// The core's plans, masked once more with all that the dashboard knows of a release.
import type { Json } from '../../base/json.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import type * as core from '../../release/plan.ts';
import type { SecretValues } from '../../release/secret-values.ts';
import type { ObjectPlan, ReleasePlan } from '../api.ts';

export function shownObjects(
  objects: readonly core.ObjectPlan[],
  secrets: Pick<SecretValues, 'mask' | 'maskJson'>,
): ObjectPlan[] {
  const shown = (value: Json | undefined): Json | undefined =>
    value === undefined ? undefined : secrets.maskJson(value);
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
    manifest: object && writeYaml(secrets.maskJson(object)),
  }));
}

export function shownPlan(plan: core.ReleasePlan, secrets: Pick<SecretValues, 'mask' | 'maskJson'>): ReleasePlan {
  const { name, namespace, action, revision, chart, hooks } = plan;
  const warnings = plan.warnings.map((warning) => secrets.mask(warning));
  return { name, namespace, action, revision, chart, hooks, warnings, objects: shownObjects(plan.objects, secrets) };
}

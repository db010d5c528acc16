import * as z from 'zod';
import { tryParseDuration } from '../base/duration.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { labelPattern, longestReleaseName, subdomainPattern } from '../base/names.ts';

export const apiGroup = 'davit.dev';
export const apiVersionName = 'v1alpha1';
export const apiVersion = `${apiGroup}/${apiVersionName}` as const;
/** Each new value asks the controller to deploy a resource now. */
export const reconcileAnnotation = `${apiGroup}/reconcile-requested-at`;

const dottedName = z
  .string()
  .regex(
    new RegExp(`^${subdomainPattern}$`),
    'must be lower-case letters, digits, "-" and ".", with a letter or digit at each end',
  );
export const objectName = dottedName.max(253);
export const releaseName = dottedName.max(longestReleaseName);
export const namespaceName = z
  .string()
  .regex(
    new RegExp(`^${labelPattern}$`),
    'must be at most 63 lower-case letters, digits and "-", with a letter or digit at each end',
  );

/** What the schema that `Make` builds gives. */
export type Parsed<Make extends () => z.ZodType> = z.output<ReturnType<Make>>;

export const text = z.string().min(1);
export const textMap = z.record(z.string(), z.string());
export const flag = (fallback: boolean): z.ZodDefault<z.ZodBoolean> => z.boolean().default(fallback);

const notDuration = 'must be a duration with a unit, such as 90s, 5m or 1h30m';
/** Node's timers overflow a little past 596 hours, and then fire at once. */
const longestWaitMs = 596 * 3_600_000;
export const duration = z.string({ error: notDuration }).superRefine((value, context) => {
  const ms = tryParseDuration(value);
  if (ms === undefined) context.addIssue(notDuration);
  else if (ms <= 0 || ms > longestWaitMs) context.addIssue('must be longer than 0s and at most 596h');
});

/** What a schema says about a field whose content the API server must store as it stands. */
export const freeForm = { 'x-kubernetes-preserve-unknown-fields': true };

/** Passes the map through untouched, so that nulls and keys such as `__proto__` survive. */
export const anyMap = z
  .unknown()
  .check((context) => {
    if (!isObject(context.value))
      context.issues.push({ code: 'invalid_type', expected: 'object', input: context.value });
  })
  .meta({ type: 'object', ...freeForm }) as z.ZodType<JsonObject, JsonObject>;

/** A field of several types. A structural schema cannot say that, so it is free-form there and checked here. */
export function anyOf<T>(accepts: (value: unknown) => boolean, what: string): z.ZodType<T, T> {
  return z.unknown().refine(accepts, `must be ${what}`).meta(freeForm) as z.ZodType<T, T>;
}

type Complain = (message: string, field?: string) => void;

/**
 * A rule that spans an object's fields. It runs even when some of them are invalid, so that one report has every
 * fault, and so it may trust no field's type.
 */
export function rule(check: (fields: Record<string, unknown>, complain: Complain) => void): z.core.$ZodCheck<object> {
  return z.superRefine<object>(
    (fields, context) =>
      check(fields as Record<string, unknown>, (message, field) =>
        context.addIssue({ code: 'custom', message, path: field?.split('.') ?? [] }),
      ),
    { when: ({ value }) => isObject(value) },
  );
}

export function listWords(words: readonly string[], conjunction: 'and' | 'or'): string {
  return words.length < 2 ? words.join('') : `${words.slice(0, -1).join(', ')} ${conjunction} ${words.at(-1)}`;
}

/** The one of `names` that is set. Complains if there is none, or more than one. */
export function exactlyOne<Name extends string>(
  fields: Record<string, unknown>,
  names: readonly Name[],
  complain: Complain,
): Name | undefined {
  const given = names.filter((name) => fields[name] !== undefined);
  if (given.length === 1) return given[0];
  if (given.length === 0) complain(`needs one of ${listWords(names, 'or')}`);
  else complain(`has ${listWords(given, 'and')}, but takes only one of them`);
  return undefined;
}

/** What the API server adds to an object, which a file saved from `kubectl get -o yaml` holds. */
const serverMetadata = [
  'creationTimestamp',
  'deletionGracePeriodSeconds',
  'deletionTimestamp',
  'finalizers',
  'generateName',
  'generation',
  'managedFields',
  'ownerReferences',
  'resourceVersion',
  'selfLink',
  'uid',
] as const;
const ignored = z.unknown().optional();

export const metadata = z
  .strictObject({
    name: objectName.describe('The name of the resource.'),
    namespace: namespaceName
      .optional()
      .describe('The namespace of the resource. Default: the namespace that the command works in.'),
    labels: textMap.optional().describe('Labels of the resource itself. They are not copied to what it deploys.'),
    annotations: textMap.optional().describe('Annotations of the resource itself.'),
    ...(Object.fromEntries(serverMetadata.map((name) => [name, ignored])) as Record<
      (typeof serverMetadata)[number],
      typeof ignored
    >),
  })
  .describe('Standard Kubernetes metadata. The fields that the API server adds are accepted and ignored.');

/** The fields around the `spec` of every kind. The `spec` is a getter, so that only the kinds that are met get built. */
export function resourceFields<Kind extends string>(kind: Kind) {
  return {
    apiVersion: z.literal(apiVersion).describe('The API group and version.'),
    kind: z.literal(kind).describe('The kind of the resource.'),
    metadata,
    status: ignored,
  };
}

// What each route accepts. Names end up in the paths of requests to the cluster, so nothing else passes for one.
import * as z from 'zod';
import { DavitError } from '../base/error.ts';
import { namespaceName, objectName } from '../spec/fields.ts';
import { formatPath } from '../spec/validate.ts';
import type { Routes } from './api.ts';

const place = { namespace: namespaceName, name: objectName };
const revision = z.coerce.number().int().min(1);
const word = z.string().min(1).max(512);
const nothing = z.strictObject({});
const kind = z.enum(['HelmRelease', 'Release', 'Stack', 'Package', 'Addon', 'Catalog', 'App', 'Platform']);
const target = z.object({ kind, ...place });

const action = z.discriminatedUnion('action', [
  z.strictObject({ action: z.literal('rollback'), target, revision: z.int().min(1).optional() }),
  z.strictObject({ action: z.literal('uninstall'), target, deleteData: z.boolean().optional() }),
  z.strictObject({
    action: z.enum(['suspend', 'resume', 'reconcile', 'enable', 'disable', 'stop', 'start', 'cancel']),
    target,
  }),
  z.strictObject({
    action: z.literal('install'),
    catalog: word,
    entry: objectName,
    version: word.optional(),
    name: objectName.optional(),
    namespace: namespaceName.optional(),
    owner: word.optional(),
    settings: z.record(z.string(), z.string()),
    values: z.string().optional(),
  }),
]);

const inputs: { [Route in keyof Routes]: z.ZodType<Routes[Route]['input']> } = {
  'GET /api/live': nothing,
  'GET /api/release': z.object(place),
  'GET /api/release/objects': z.object(place),
  'GET /api/release/drift': z.object(place),
  'GET /api/release/revision': z.object({ ...place, revision }),
  'GET /api/release/diff': z.object({ ...place, from: revision, to: revision }),
  'GET /api/catalogs': nothing,
  'GET /api/catalogs/entry': z.object({ catalog: word, name: objectName, version: word.optional() }),
  'POST /api/plans': action,
  'POST /api/operations': z.strictObject({ plan: word }),
};

export function parseInput<Route extends keyof Routes>(route: Route, given: unknown): Routes[Route]['input'] {
  const { data, error } = inputs[route].safeParse(given);
  if (!error) return data;
  const faults = error.issues.map(
    ({ path, message }) => `${formatPath(path as (string | number)[]) || 'the request'}: ${message}`,
  );
  throw new DavitError('invalid-request', faults.join('; '));
}

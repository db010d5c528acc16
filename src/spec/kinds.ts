import type * as z from 'zod';
import { addonResource } from './addon.ts';
import { appResource } from './app.ts';
import { catalogResource } from './catalog.ts';
import { packageResource } from './package.ts';
import { platformResource } from './platform.ts';
import { releaseResource } from './release.ts';
import { stackResource } from './stack.ts';

/** Every kind of resource. One entry here gives a kind its validation, its CRD and its reference. */
export const resourceKinds = [
  { kind: 'Release', plural: 'releases', schema: releaseResource },
  { kind: 'Stack', plural: 'stacks', schema: stackResource },
  { kind: 'Addon', plural: 'addons', schema: addonResource },
  { kind: 'Catalog', plural: 'catalogs', schema: catalogResource },
  { kind: 'Package', plural: 'packages', schema: packageResource },
  { kind: 'Platform', plural: 'platforms', schema: platformResource },
  { kind: 'App', plural: 'apps', schema: appResource },
] as const;

type KindSchema = (typeof resourceKinds)[number]['schema'];

/** A valid resource with its defaults filled in. */
export type Resource = z.output<KindSchema>;
/** A resource as a user writes it. */
export type ResourceInput = z.input<KindSchema>;

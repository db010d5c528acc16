import type { Health, Kind, Row, Target } from '../../src/dashboard/api.ts';
import { href, type Query } from './router.ts';

export const kinds: Record<Kind, { label: string; slug: string }> = {
  Stack: { label: 'Stack', slug: 'stack' },
  App: { label: 'App', slug: 'app' },
  Package: { label: 'Package', slug: 'package' },
  Addon: { label: 'Add-on', slug: 'addon' },
  Release: { label: 'Release', slug: 'release' },
  HelmRelease: { label: 'Helm release', slug: 'helm' },
  Catalog: { label: 'Catalogue', slug: 'catalog' },
  Platform: { label: 'Platform', slug: 'platform' },
};

export const kindNames = Object.keys(kinds) as Kind[];

export function pageOf({ kind, namespace, name }: Target, tab?: string, query?: Query): string {
  return href([kinds[kind].slug, namespace, name, ...(tab ? [tab] : [])], query);
}

export type Group = 'failing' | 'progressing' | 'healthy' | 'other';

/** In the order of the overview. */
export const groupOf: Record<Health, Group> = {
  failed: 'failing',
  degraded: 'failing',
  progressing: 'progressing',
  unknown: 'other',
  suspended: 'other',
  healthy: 'healthy',
  off: 'other',
};

const healthOrder = Object.keys(groupOf);
const collator = new Intl.Collator('en', { numeric: true });

export function byName(a: Target, b: Target): number {
  return collator.compare(a.name, b.name) || collator.compare(a.namespace, b.namespace);
}

/** Within one state, a resource comes before the releases that it is made of. */
export function failuresFirst(a: Row, b: Row): number {
  return (
    healthOrder.indexOf(a.health) - healthOrder.indexOf(b.health) ||
    kindNames.indexOf(a.kind) - kindNames.indexOf(b.kind) ||
    byName(a, b)
  );
}

/** Whether each word of the search is in one of the texts. */
export function matches(search: string, texts: (string | undefined)[]): boolean {
  const text = texts.join('\n').toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

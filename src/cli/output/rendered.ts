import type { Rendered } from '../../chart/types.ts';

/** One release, as `render` and `template` print it with `-o json`. */
export function renderedJson(release: { name: string; namespace: string; rendered: Rendered }): object {
  const { name, namespace } = release;
  const { documents, hooks, crds, notes, warnings } = release.rendered;
  return { name, namespace, objects: documents.flatMap(({ object }) => object ?? []), hooks, crds, notes, warnings };
}

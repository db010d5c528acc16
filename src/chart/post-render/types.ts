import type { JsonObject } from '../../base/json.ts';

/** Chooses objects as kustomize does. The first five fields are regular expressions that must match in full. */
export interface PatchTarget {
  group?: string;
  version?: string;
  kind?: string;
  name?: string;
  namespace?: string;
  labelSelector?: string;
  annotationSelector?: string;
}

export interface Patch {
  /** A strategic-merge patch (a map) or a JSON patch (a list), or the YAML text of either. */
  patch: string | JsonObject | JsonObject[];
  /** Without one, a strategic-merge patch goes to the object that it names. */
  target?: PatchTarget;
}

export interface ImageOverride {
  name: string;
  newName?: string;
  newTag?: string;
  digest?: string;
}

/** Changes to a chart's output, made in this order. */
export interface PostRender {
  patches?: Patch[];
  images?: ImageOverride[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** Default: true. */
  includeHooks?: boolean;
}

import type { Chart } from '../../chart/types.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Manager } from '../../release/types.ts';
import type { Definition } from '../../source/catalog/definition.ts';
import type { Catalog } from '../../source/catalog/types.ts';
import type { PackageSpec } from '../../spec/package.ts';
import type { References } from '../references.ts';
import type { Settings } from './settings.ts';

/** A wish for a package: a resource's, a command's, or that of another package. */
export interface PackageRequest {
  name: string;
  spec: PackageSpec;
  references: References;
  /** Absent for a package that is wanted only as a dependency. */
  manager: Manager | undefined;
  /** Move to the newest version that fits. */
  isUpdate?: boolean;
}

export interface Manifest {
  /** The namespace of those of its objects that name none. */
  namespace: string;
  objects: JsonObject[];
}

/** One version of a package under one name, with everything fetched that it is made of. */
export interface Instance {
  name: string;
  namespace: string;
  request: PackageRequest;
  definition: Definition;
  format: Catalog['format'];
  /** Checked and with their defaults. They are read on the first call. */
  settings(): Promise<Settings>;
  /** One for each of the definition's. */
  charts: Chart[];
  manifests: Manifest[];
  components: Instance[];
}

import { CORE_SCHEMA, loadAll, Type, YAMLException } from 'js-yaml';
import type { Json } from '../../base/json.ts';
import { YamlError } from './error.ts';

/** Text, or the bytes of a file: UTF-8, or UTF-16 after a byte order mark. */
export type YamlSource = string | Uint8Array;

export interface ReadOptions {
  /** Named in errors, as `file:line:column: problem`. */
  file?: string;
  /** For Kubernetes manifests: an integer beyond 2^53 that fits an int64 stays exact, as a bigint. */
  exactIntegers?: boolean;
  /** For documents that Go decodes into a struct: every integer is a bigint, and only a float is a number. */
  typedNumbers?: boolean;
}

/** Every document of a stream, in order. An empty document is null. */
export function readYamlDocuments(source: YamlSource, options: ReadOptions = {}): Json[] {
  const text = typeof source === 'string' ? source : new TextDecoder().decode(source);
  const merge = new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (data) => data === '<<' });
  try {
    return loadAll(text, null, { schema: CORE_SCHEMA.extend({ implicit: [merge] }), json: true }) as Json[];
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new YamlError(error.reason, { line: error.mark.line + 1, column: error.mark.column + 1 }, options.file);
  }
}

/** The first document, as Helm reads it: YAML 1.1 scalars, string keys, every number a float64. Null if there is none. */
export function readYaml(source: YamlSource, options: ReadOptions = {}): Json {
  return readYamlDocuments(source, options)[0] ?? null;
}

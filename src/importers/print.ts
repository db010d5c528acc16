import { type Json, stringifyJson } from '../base/json.ts';
import { unicodeEscape } from '../base/text.ts';
import { writeYamlInOrder } from '../go/yaml/write.ts';

/** JSON may hold these as they are, but a YAML reader refuses them or takes them for line breaks. */
const unsafeInYaml = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** A file that reads back to the same resources. In JSON they are the items of a `List`. */
export function printResources(resources: readonly Json[], format: 'yaml' | 'json'): string {
  if (format === 'yaml') return resources.map(writeYamlInOrder).join('---\n');
  const text = stringifyJson({ apiVersion: 'v1', kind: 'List', items: resources }, 2);
  return `${text.replace(unsafeInYaml, unicodeEscape)}\n`;
}

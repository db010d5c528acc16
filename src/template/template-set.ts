import { DavitError } from '../base/error.ts';
import type { JsonObject } from '../base/json.ts';
import type { Value } from '../go/value.ts';

export interface TemplateHost {
  /** Answers `lookup`; undefined means not found. Without it every lookup is empty. */
  lookup?: (query: { apiVersion: string; kind: string; namespace: string; name: string }) => JsonObject | undefined;
}

/** The templates of one render: one namespace of definitions, and one budget. */
export class TemplateSet {
  readonly host: TemplateHost;

  constructor(host: TemplateHost = {}) {
    this.host = host;
  }

  /** Parses a file. Its definitions replace earlier ones. Pass the same Buffer again and the parse is reused. */
  add(name: string, _source: Buffer): void {
    throw new DavitError('template-parse', `cannot parse ${name} yet`);
  }

  /** The output of a file or a definition, with `<no value>` erased. It may hold raw bytes (see go/bytes.ts). */
  execute(name: string, _data: Value): string {
    throw new DavitError('template-execute', `cannot execute ${name} yet`);
  }
}

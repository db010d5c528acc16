import type { JsonObject } from '../base/json.ts';
import type { Value } from '../go/value.ts';

export interface TemplateHost {
  /** Answers `lookup`; undefined means not found. Without it every lookup is empty. */
  lookup?: (query: { apiVersion: string; kind: string; namespace: string; name: string }) => JsonObject | undefined;
  /** The time that `now` gives. Default: the clock's. */
  now?: Date;
}

/** What a running template can ask of its render. Template functions get it as `this`. */
export interface Runtime {
  readonly host: TemplateHost;
  /** The output of a file or a definition. */
  include(name: string, data: Value): string;
  /** The output of a text, whose own definitions last only for this call. */
  evaluate(text: string, data: Value): string;
}

/** One run of one tree. Compiled code is shared between renders, so all of its state is here. */
export interface Frame {
  readonly runtime: Runtime;
  /** By slot. A hole is a variable whose declaration has not run. */
  readonly variables: Value[];
  output: string;
}

export type Evaluate<T = Value> = (frame: Frame, dot: Value) => T;

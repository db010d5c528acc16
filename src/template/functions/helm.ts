import { rejoinBytes } from '../../go/bytes.ts';
import { fn, type FunctionTable } from '../../go/function.ts';
import { fromJson } from '../../go/value.ts';
import { Failure } from '../failure.ts';
import type { Runtime } from '../runtime.ts';

/** The chart's own message, with nothing put in front of it. */
function refuse(message: string): never {
  throw new Failure('template-fail', message);
}

export const helmFunctions: FunctionTable = {
  include: fn(['string', 'any'], function (this: Runtime, name, data) {
    return rejoinBytes(this.include(name, data));
  }),
  tpl: fn(['string', 'any'], function (this: Runtime, text, data) {
    return this.evaluate(text, data);
  }),
  required: fn(['string', 'any'], (message, value) => (value === null || value === '' ? refuse(message) : value)),
  fail: fn(['string'], refuse),
  lookup: fn(['string', 'string', 'string', 'string'], function (this: Runtime, apiVersion, kind, namespace, name) {
    return fromJson(this.host.lookup?.({ apiVersion, kind, namespace, name }) ?? {});
  }),
  // As in Helm without --enable-dns: a chart reaches no host.
  getHostByName: fn(['string'], () => ''),
};

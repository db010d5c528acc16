import { describeRef, refOf } from '../../kube/refs.ts';
import type { KubeObject, WriteOptions } from '../../kube/types.ts';
import type { Run } from '../run.ts';

/** For a request that changes this object. What the server warns of reaches the user. */
export function writeOptions(run: Run, body: KubeObject): WriteOptions {
  return { ...run.call, onWarning: (text) => run.warn(`${describeRef(refOf(body))}: ${text}`) };
}

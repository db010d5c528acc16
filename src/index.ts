export { DavitError } from './base/error.ts';
export type * from './chart/types.ts';

/** `node:crypto` takes milliseconds to load, which a chart that hashes nothing should not pay. */
export function nodeCrypto(): typeof import('node:crypto') {
  return process.getBuiltinModule('node:crypto');
}

import { isIP } from 'node:net';
import { type ConnectionOptions, checkServerIdentity } from 'node:tls';
import type { Link } from '../types.ts';

export const connectMs = 15_000;

/** The certificate must be the server's, whichever address was dialled. */
export function tlsOptions({
  tls,
}: Pick<Link, 'tls'>): Pick<ConnectionOptions, 'ca' | 'servername' | 'checkServerIdentity'> | undefined {
  return (
    tls && {
      ca: tls.ca,
      servername: isIP(tls.serverName) ? undefined : tls.serverName,
      checkServerIdentity: (_, certificate) => checkServerIdentity(tls.serverName, certificate),
    }
  );
}

import type { Provisioner } from '../provision.ts';
import { portClaims } from './port-claims.ts';
import { registrations } from './registration.ts';
import { announcements } from './system-server.ts';

export const accessProvisioners: Record<string, Provisioner> = {
  oidc: registrations,
  port: portClaims,
  'system-server': announcements,
};

import { DavitError, messageOf } from '../../../../base/error.ts';
import { digestOf } from '../names.ts';
import type { Store } from '../types.ts';

/** Left with a database once its scripts have run. A chart with other scripts has another one. */
export const scriptsReceipt = ({ scripts = [] }: Store): string => `davit-scripts-${digestOf(...scripts)}`;
export const scriptsPart = ({ name }: Store): string => `scripts of ${name}`;

/** Both names hold only letters, digits, "_" and "-", so they are safe in and out of quotes. */
export function scriptsOf({ name, scripts = [] }: Store, account: string): string[] {
  return scripts.map((script) => script.replaceAll('$databasename', name).replaceAll('$dbusername', account));
}

export function scriptFailure({ name }: Store, error: unknown): DavitError {
  return new DavitError('middleware-script', `a script of the database ${name} failed: ${messageOf(error)}`, {
    hint: "A chart's scripts run as the app's own account, not as the server's administrator.",
  });
}

import { DavitError } from '../../../../base/error.ts';
import { isObject, tryParseJson } from '../../../../base/json.ts';
import { newerFormat } from '../../../../release/records/secret.ts';
import { digestOf } from '../names.ts';
import type { Claim, SubjectRights } from '../types.ts';

/** What Davit keeps about one app, from which the server's configuration is written. */
export interface NatsAccount {
  mark: string;
  app: Claim['app'];
  /** Of a password that nobody has, while it is locked. */
  passwordHash: string;
  locked: boolean;
  /** The server has accepted its login, so it may hold streams. */
  used: boolean;
  jetStream: boolean;
  subjects: Record<string, SubjectRights>;
}

type NatsAccounts = Record<string, NatsAccount>;

const ledgerFormat = 1;

export function encodeLedger(accounts: NatsAccounts): string {
  return JSON.stringify({ format: ledgerFormat, accounts });
}

/** `secret` is where the text is from, as `namespace/name`. */
export function decodeLedger(text: string, secret: string): NatsAccounts {
  const ledger = tryParseJson(text || '{}');
  if (!isObject(ledger))
    throw new DavitError('unreadable-record', `the list of accounts in the Secret ${secret} is damaged`, {
      hint: 'Restore that Secret from a backup.',
    });
  if (Number(ledger.format) > ledgerFormat) throw newerFormat(secret);
  return (ledger.accounts ?? {}) as unknown as NatsAccounts;
}

interface Loan {
  from: string;
  to: string;
  subject: string;
  /** Messages flow to a subscriber as a stream, and from a publisher to a service. */
  kind: 'stream' | 'service';
}

/** A right that one app asks for and the other offers it: to the same owner, or to any if the app is shared. */
function loansOf(accounts: NatsAccounts): Loan[] {
  const open = Object.entries(accounts).filter(([, { locked }]) => !locked);
  return open.flatMap(([to, { app, subjects }]) =>
    Object.entries(subjects).flatMap(([subject, wanted]) => {
      if (wanted.exports) return [];
      const [from, lender] =
        open.find(
          ([name, other]) =>
            name !== to &&
            other.subjects[subject]?.exports &&
            other.app.domain === app.domain &&
            (other.app.shared || other.app.owner === app.owner),
        ) ?? [];
      const offers = lender?.subjects[subject]?.exports?.filter(({ appName }) => appName === app.name) ?? [];
      const loan = (right: 'pub' | 'sub', kind: Loan['kind']): Loan[] =>
        from && wanted[right] && offers.some((offer) => offer[right]) ? [{ from, to, subject, kind }] : [];
      return [...loan('sub', 'stream'), ...loan('pub', 'service')];
    }),
  );
}

/** A user without rights, whose name changes with the account's. Its login shows that the server has loaded them. */
export function witnessOf(name: string, { subjects, jetStream, passwordHash }: NatsAccount): string {
  return `${name}.${digestOf(JSON.stringify([subjects, jetStream, passwordHash]))}`;
}

function configurationOf(name: string, account: NatsAccount, loans: readonly Loan[]): object {
  const borrowed = loans.filter(({ to }) => to === name);
  const allowed = (right: 'pub' | 'sub', kind: Loan['kind']): string[] => [
    // Subjects are private to an account, so its inboxes are too.
    '_INBOX.>',
    ...(account.jetStream ? ['$JS.>', '$KV.>', '$O.>'] : []),
    ...Object.entries(account.subjects).flatMap(([subject, rights]) =>
      rights.exports && rights[right] ? subject : [],
    ),
    ...borrowed.flatMap((loan) => (loan.kind === kind ? loan.subject : [])),
  ];
  const permissions = {
    publish: { allow: allowed('pub', 'service') },
    subscribe: { allow: allowed('sub', 'stream') },
    allow_responses: true,
  };
  const exports = new Map<string, { accounts: string[] }>();
  for (const { to, kind, subject } of loans.filter(({ from }) => from === name)) {
    const key = `${kind} ${subject}`;
    exports.set(key, { [kind]: subject, accounts: [...(exports.get(key)?.accounts ?? []), to] });
  }
  return {
    ...(account.jetStream && { jetstream: 'enabled' }),
    users: [
      { user: name, password: account.passwordHash, permissions },
      {
        user: witnessOf(name, account),
        password: account.passwordHash,
        permissions: { publish: { deny: ['>'] }, subscribe: { deny: ['>'] } },
      },
    ],
    exports: [...exports.values()],
    imports: borrowed.map(({ from, kind, subject }) => ({ [kind]: { account: from, subject } })),
  };
}

/** Entries for the server's `accounts` block: an account for each app and a user of the same name. */
export function accountsFile(accounts: NatsAccounts): string {
  const loans = loansOf(accounts);
  return Object.entries(accounts)
    .map(
      ([name, account]) =>
        `${JSON.stringify(name)}: ${JSON.stringify(configurationOf(name, account, loans), null, 1)}\n`,
    )
    .join('');
}

import { createHash, createHmac, pbkdf2Sync } from 'node:crypto';
import pg from 'pg';
import { DavitError } from '../../../../base/error.ts';
import type { ProvisionPlan } from '../../provision.ts';
import type { Driver, Holdings, Link, Login, Store } from '../types.ts';
import { scriptFailure, scriptsOf, scriptsPart, scriptsReceipt } from './scripts.ts';
import { connectMs, tlsOptions } from './tls.ts';

const { escapeIdentifier: id, escapeLiteral: literal } = pg;
const mostScriptOutput = 16 * 2 ** 20;
/** Charts use it to take an extension over. PostgreSQL has no such statement, and an app needs none to use one. */
const extensionHandover = /^\s*ALTER\s+EXTENSION\s+\S+\s+OWNER\s+TO\s+[^\s;]+\s*;?\s*$/i;

interface Extension {
  name: string;
  requires: string[] | null;
  /** Set if it goes into a schema of its own choosing. */
  schema: string | null;
}

const extensionPart = (store: Store, name: string): string => `extension ${name} of ${store.name}`;

/** The password as the server stores it (RFC 5802), so that no statement log sees it. The salt is fixed to compare it. */
function verifierOf({ claim, password }: Link): string {
  const salt = createHash('sha256').update(claim.mark).digest().subarray(0, 16);
  const salted = pbkdf2Sync(password.normalize('NFKC'), salt, 4096, 32, 'sha256');
  const key = (label: string): Buffer => createHmac('sha256', salted).update(label).digest();
  const stored = createHash('sha256').update(key('Client Key')).digest('base64');
  return `SCRAM-SHA-256$4096:${salt.toString('base64')}$${stored}:${key('Server Key').toString('base64')}`;
}

async function open(link: Link, { username, password }: Login, database: string, settings: string): Promise<pg.Client> {
  const client = new pg.Client({
    ...link.address,
    user: username,
    // As a function, so that an empty one is not looked for in the environment.
    password: () => password,
    database,
    ssl: tlsOptions(link) ?? false,
    options: `-c statement_timeout=240s ${settings}`,
    application_name: 'davit',
    connectionTimeoutMillis: connectMs,
  }).on('error', () => {});
  link.atEnd(() => client.end());
  await client.connect();
  return client;
}

export async function connect(link: Link<'postgres'>): Promise<Driver> {
  const { account, mark, stores } = link.claim;
  const role = id(account);
  const login = await link.readAdmin();
  // A database's owner chooses its defaults, and could have the administrator call functions of the owner's making.
  const adminIn = (database: string) => open(link, login, database, '-c search_path=pg_catalog -c role=none');
  const appIn = (database: string) => open(link, { username: account, password: link.password }, database, '');
  const admin = await adminIn(link.server.database);
  const rows = async <Row extends object>(client: pg.Client, sql: string, ...values: unknown[]): Promise<Row[]> =>
    (await client.query<Row>(sql, values)).rows;
  const isSuperuser = (await rows(admin, 'SELECT FROM pg_roles WHERE rolname = current_user AND rolsuper')).length > 0;

  async function inDatabase<T>({ name }: Store, use: (client: pg.Client) => Promise<T>): Promise<T> {
    const client = await adminIn(name);
    return use(client).finally(() => client.end());
  }

  async function hasPassword(database: string): Promise<boolean> {
    const sql = 'SELECT FROM pg_authid WHERE rolname = $1 AND rolpassword = $2';
    if (isSuperuser) return (await rows(admin, sql, account, verifierOf(link))).length > 0;
    return appIn(database).then(
      (client) => client.end().then(() => true),
      (error) => error.code !== '28P01',
    );
  }

  async function findRole() {
    const sql = `SELECT shobj_description(oid, 'pg_authid') AS note, rolcanlogin FROM pg_roles WHERE rolname = $1`;
    return (await rows<{ note: string | null; rolcanlogin: boolean }>(admin, sql, account))[0];
  }

  const listDatabases = () =>
    rows<{ name: string; owner: string; finished: boolean; note: string | null }>(
      admin,
      `SELECT datname AS name, pg_get_userbyid(datdba) AS owner, shobj_description(oid, 'pg_database') AS note,
         datallowconn AND NOT has_database_privilege('public', oid, 'CONNECT') AS finished FROM pg_database`,
    );

  async function inspect(): Promise<Holdings> {
    const found = await findRole();
    const databases = await listDatabases();
    const own = databases.filter(({ owner }) => owner === account);
    const names = (list: { name: string }[]): string[] => list.map(({ name }) => name);
    const stores = {
      own: names(own),
      unfinished: names(own.filter(({ finished }) => !finished)),
      existing: names(databases),
    };
    if (found?.note !== mark) return { ...stores, account: found ? 'foreign' : 'absent' };
    if (!found.rolcanlogin) return { ...stores, account: 'locked' };
    return { ...stores, account: (await hasPassword(link.server.database)) ? 'ready' : 'outdated' };
  }

  /** The store's extensions, each after those that it requires. */
  async function extensionsOf({ extensions = [] }: Store): Promise<Extension[]> {
    if (extensions.length === 0) return [];
    const available = await rows<Extension>(
      admin,
      `SELECT name, requires::text[], schema FROM pg_available_extension_versions
         JOIN pg_available_extensions USING (name) WHERE version = default_version`,
    );
    const withRequired = (name: string): Extension[] => {
      const found = available.find((extension) => extension.name === name);
      if (found) return [...(found.requires ?? []).flatMap(withRequired), found];
      throw new DavitError('middleware-extension', `the server lacks the extension ${name}`, {
        hint: 'Install it on the server, or use an image of PostgreSQL that has it.',
      });
    };
    return [...new Set(extensions.flatMap(withRequired))];
  }

  async function missingExtensions(store: Store, exists: boolean): Promise<Extension[]> {
    const wanted = await extensionsOf(store);
    if (!exists || wanted.length === 0) return wanted;
    const sql = 'SELECT extname FROM pg_extension';
    const present = await inDatabase(store, (client) => rows<{ extname: string }>(client, sql));
    return wanted.filter(({ name }) => !present.some(({ extname }) => extname === name));
  }

  async function planContents(): Promise<ProvisionPlan> {
    const plan: ProvisionPlan = { creates: [], changes: [] };
    const databases = await listDatabases();
    for (const store of stores) {
      const refused = store.extensions?.find((name) => !link.server.extensions.includes(name));
      if (refused !== undefined)
        throw new DavitError('middleware-extension', `the extension ${JSON.stringify(refused)} is not allowed`, {
          hint: "If apps may have it, list it in the Platform's spec.middleware.postgres.extensions.",
        });
      const found = databases.find(({ name }) => name === store.name);
      const missing = await missingExtensions(store, found?.finished === true);
      // An unfinished database may be closed to connections, so what it holds is not known and must not be undone.
      plan[found?.finished === false ? 'changes' : 'creates'].push(
        ...missing.map(({ name }) => extensionPart(store, name)),
      );
      if (store.scripts && found?.note !== scriptsReceipt(store)) plan.changes.push(scriptsPart(store));
    }
    return plan;
  }

  async function addExtension(client: pg.Client, { name, schema }: Extension): Promise<void> {
    const statements = [`CREATE EXTENSION IF NOT EXISTS ${id(name)}${schema ? '' : ' SCHEMA public'}`];
    // An app cannot use a schema that the administrator owns, and charts expect to be able to alter it.
    if (schema && schema !== 'public' && !schema.startsWith('pg_'))
      statements.push(`ALTER SCHEMA ${id(schema)} OWNER TO ${role}`);
    await client.query(statements.join(';'));
  }

  async function runScripts(store: Store): Promise<void> {
    const client = await appIn(store.name);
    const { stream } = client.connection;
    let received = 0;
    stream.on('data', ({ length }: Buffer) => {
      received += length;
      if (received > mostScriptOutput) stream.destroy(new Error('it returned more than 16 MiB'));
    });
    const scripts = scriptsOf(store, account).filter((script) => !extensionHandover.test(script));
    // One query is one transaction, so the receipt is there exactly if the scripts took effect.
    const receipt = `COMMENT ON DATABASE ${id(store.name)} IS ${literal(scriptsReceipt(store))}`;
    try {
      await client.query([...scripts, receipt].join('\n;'));
      await client.query('COMMIT');
    } catch (error) {
      throw scriptFailure(store, error);
    }
    await client.end();
  }

  return {
    inspect,
    planContents,
    async openAccount() {
      const creation = [`CREATE ROLE ${role}`, `COMMENT ON ROLE ${role} IS ${literal(mark)}`];
      // Only a member of a role may give it a database.
      if (!isSuperuser) creation.push(`GRANT ${role} TO CURRENT_USER`);
      const opening = `ALTER ROLE ${role} LOGIN PASSWORD ${literal(verifierOf(link))}`;
      await admin.query([...((await findRole()) ? [] : creation), opening].join(';'));
    },
    async lockAccount() {
      await admin.query(`ALTER ROLE ${role} NOLOGIN`);
      await rows(admin, 'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1', account);
    },
    async dropAccount() {
      // It may have left large objects or default rights in the one database that is open to all.
      if (await findRole()) await admin.query(`DROP OWNED BY ${role}; DROP ROLE ${role}`);
    },
    async addStore(name, exists) {
      // Anyone may connect to a new database, so it stays closed until that right is gone.
      const options = `OWNER ${role} TEMPLATE template0 ENCODING 'UTF8' ALLOW_CONNECTIONS false`;
      if (!exists) await admin.query(`CREATE DATABASE ${id(name)} ${options}`);
      await admin.query(
        `REVOKE ALL ON DATABASE ${id(name)} FROM PUBLIC; ALTER DATABASE ${id(name)} ALLOW_CONNECTIONS true`,
      );
    },
    async deleteStore(name) {
      // Its owner may have made it a template, which cannot be dropped.
      await admin.query(`ALTER DATABASE ${id(name)} IS_TEMPLATE false`);
      await admin.query(`DROP DATABASE IF EXISTS ${id(name)} WITH (FORCE)`);
    },
    async fillContents() {
      const databases = await listDatabases();
      for (const store of stores) {
        for (const extension of await missingExtensions(store, true))
          await inDatabase(store, (client) => addExtension(client, extension));
        const note = databases.find(({ name }) => name === store.name)?.note;
        if (store.scripts && note !== scriptsReceipt(store)) await runScripts(store);
      }
    },
    async undoContents(existing, created) {
      for (const store of stores.filter(({ name }) => existing.includes(name))) {
        const made = (await extensionsOf(store)).filter(({ name }) => created.includes(extensionPart(store, name)));
        const names = made.map(({ name }) => id(name)).join(', ');
        if (names) await inDatabase(store, (client) => client.query(`DROP EXTENSION IF EXISTS ${names}`));
      }
    },
  };
}

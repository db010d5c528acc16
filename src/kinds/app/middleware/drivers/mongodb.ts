import { isIP } from 'node:net';
import { BSON, type Document, MongoClient } from 'mongodb';
import { DavitError } from '../../../../base/error.ts';
import { isObject } from '../../../../base/json.ts';
import { generatePassword } from '../passwords.ts';
import type { Driver, Link, Login, Store } from '../types.ts';
import { scriptFailure, scriptsOf, scriptsPart, scriptsReceipt } from './scripts.ts';
import { connectMs, tlsOptions } from './tls.ts';

const authenticationFailed = 18;

interface User {
  user: string;
  db: string;
  roles: unknown[];
  customData?: { davit?: string; scripts?: string };
}

async function open(link: Link, auth: Login, authSource: string): Promise<MongoClient> {
  const { host, port } = link.address;
  const client = new MongoClient(`mongodb://${isIP(host) === 6 ? `[${host}]` : host}:${port}`, {
    auth,
    authSource,
    // The other members of a replica set are addresses that nobody has vetted, and that a port-forward does not reach.
    directConnection: true,
    serverMonitoringMode: 'poll',
    connectTimeoutMS: connectMs,
    serverSelectionTimeoutMS: 5000,
    ...(link.tls && { tls: true, ...tlsOptions(link) }),
  });
  link.atEnd(() => client.close());
  return client.connect();
}

/** A shell's JavaScript would run in Davit's own process, so a script is a command document. */
function commandsOf(store: Store, account: string): Document[] {
  return scriptsOf(store, account).map((script, index) => {
    try {
      const command: unknown = BSON.EJSON.parse(script.replace(/;\s*$/, ''));
      if (isObject(command)) return command;
    } catch {}
    throw new DavitError(
      'middleware-script',
      `script ${index + 1} of the database ${store.name} is no command document`,
      {
        hint: 'Davit runs no JavaScript. Write a command in JSON, such as {"create": "notes"}.',
      },
    );
  });
}

/** The account is a user in each database, since charts log in to the database that they use. */
export async function connect(link: Link<'mongodb'>): Promise<Driver> {
  const { account, mark, stores } = link.claim;
  const client = await open(link, await link.readAdmin(), 'admin');
  const run = (database: string, command: Document) => client.db(database).command(command);
  const allUsers = async (): Promise<User[]> =>
    (await client.db('admin').command({ usersInfo: { forAllDBs: true } })).users;
  const isOwn = ({ user, customData }: User): boolean => user === account && customData?.davit === mark;
  const ownUsers = async (): Promise<User[]> => (await allUsers()).filter(isOwn);
  const appIn = (database: string) => open(link, { username: account, password: link.password }, database);
  const access = { pwd: link.password, roles: ['readWrite'] };

  const canLogIn = ({ db }: User): Promise<boolean> =>
    appIn(db).then(
      () => true,
      (error) => (error.code === authenticationFailed ? false : Promise.reject(error)),
    );

  async function withPendingScripts(): Promise<Store[]> {
    const scripted = stores.filter(({ scripts }) => scripts);
    const users = scripted.length > 0 ? await ownUsers() : [];
    return scripted.filter(
      (store) => users.find(({ db }) => db === store.name)?.customData?.scripts !== scriptsReceipt(store),
    );
  }

  return {
    async inspect() {
      const users = await allUsers();
      const own = users.filter(isOwn);
      const { databases } = await client.db('admin').admin().listDatabases({ nameOnly: true });
      // A database without data is listed nowhere, but one with a user is spoken for.
      const existing = [...new Set([...databases.map(({ name }) => name), ...users.map(({ db }) => db)])];
      const holdings = { own: own.map(({ db }) => db), existing };
      if (own.length === 0) return { ...holdings, account: stores.length > 0 ? 'absent' : 'ready' };
      if (own.every(({ roles }) => roles.length === 0)) return { ...holdings, account: 'locked' };
      for (const user of own) if (!(await canLogIn(user))) return { ...holdings, account: 'outdated' };
      return { ...holdings, account: 'ready' };
    },
    async openAccount() {
      for (const { db } of await ownUsers()) await run(db, { updateUser: account, ...access });
    },
    async lockAccount() {
      for (const { db } of await ownUsers()) await run(db, { updateUser: account, pwd: generatePassword(), roles: [] });
    },
    // Its users have gone with their databases.
    async dropAccount() {},
    addStore: (name) => run(name, { createUser: account, ...access, customData: { davit: mark } }),
    deleteStore: (name) => run(name, { dropDatabase: 1 }),
    revoke: (name) => run(name, { dropUser: account }),
    async planContents() {
      for (const store of stores) commandsOf(store, account);
      return { creates: [], changes: (await withPendingScripts()).map(scriptsPart) };
    },
    async fillContents() {
      for (const store of await withPendingScripts()) {
        const database = (await appIn(store.name)).db(store.name);
        try {
          for (const command of commandsOf(store, account)) {
            const { writeErrors } = await database.command(command);
            if (writeErrors?.length) throw new Error(writeErrors[0].errmsg);
          }
        } catch (error) {
          throw scriptFailure(store, error);
        }
        await run(store.name, { updateUser: account, customData: { davit: mark, scripts: scriptsReceipt(store) } });
      }
    },
  };
}

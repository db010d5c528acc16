import { connect as dial } from 'node:net';
import mysql from 'mysql2/promise';
import { generatePassword } from '../passwords.ts';
import type { Driver, Holdings, Link, Login } from '../types.ts';
import { connectMs } from './tls.ts';

type MysqlLink = Link<'mysql' | 'mariadb'>;

const accessDenied = 1045;

const id = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

async function open(link: MysqlLink, { username, password }: Login): Promise<mysql.Connection> {
  const { tls, address } = link;
  // The driver gives TLS no name for a bare address, and Node then checks the certificate against this field.
  const stream = Object.assign(dial({ ...address, noDelay: true }), tls && { _host: tls.serverName }).on(
    'error',
    () => {},
  );
  // A moment later, so that a connection that was made has said goodbye. The server counts those that do not.
  link.atEnd(() => setImmediate(() => stream.destroy()));
  const connection = await mysql.createConnection({
    stream,
    host: tls?.serverName ?? address.host,
    user: username,
    password,
    connectTimeout: connectMs,
    flags: ['-LOCAL_FILES'],
    // MySQL has no other way to log in without TLS, and a Platform without `tls` trusts its network.
    allowPublicKeyRetrieval: !tls,
    ssl: tls && { ca: tls.ca, rejectUnauthorized: true, verifyIdentity: true },
  });
  link.atEnd(() => connection.end());
  return connection.on('error', () => {});
}

/**
 * Neither server has a note on both accounts and databases, so grants serve as notes. The app's account holds one on a
 * database named like the mark, which never exists. A locked account named like the mark holds one on each database.
 */
export async function connect(link: MysqlLink): Promise<Driver> {
  const { account, mark } = link.claim;
  const admin = await open(link, await link.readAdmin());
  const column = async (sql: string, ...values: string[]): Promise<string[]> => {
    const [rows] = await admin.query<mysql.RowDataPacket[]>({ sql, rowsAsArray: true }, values);
    return rows.map((row) => String(row.at(-1)));
  };
  const run = (sql: string, ...values: string[]) => admin.query(sql, values);
  // Values are escaped with backslashes, whatever the server's own mode.
  await run("SET SESSION sql_mode = '', lock_wait_timeout = 60");
  // In a grant "_" stands for any character, unless this is on.
  const [partialRevokes] = await column("SHOW GLOBAL VARIABLES LIKE 'partial_revokes'");
  const pattern = (name: string): string => (partialRevokes === 'ON' ? name : name.replaceAll('_', '\\_'));
  const hostsOfAccount = () => column('SELECT Host FROM mysql.user WHERE User = ?', account);
  const grants = (user = account) => column("SELECT Db FROM mysql.db WHERE User = ? AND Host = '%'", user);

  const tryLogin = (): Promise<Holdings['account']> =>
    open(link, { username: account, password: link.password }).then(
      () => 'ready',
      (error) => {
        if (error.errno === accessDenied) return 'outdated';
        throw error;
      },
    );

  async function isLocked(): Promise<boolean> {
    const [definition = ''] = await column("SHOW CREATE USER ?@'%'", account);
    return /\bACCOUNT LOCK\b/.test(definition);
  }

  return {
    async inspect() {
      const existing = await column('SHOW DATABASES');
      const granted = await grants();
      const own = (await grants(mark)).map((name) => name.replaceAll('\\_', '_'));
      const stores = { own, unfinished: own.filter((name) => !granted.includes(pattern(name))), existing };
      if ((await hostsOfAccount()).length === 0) return { ...stores, account: 'absent' };
      if (!granted.includes(mark)) return { ...stores, account: 'foreign' };
      return { ...stores, account: (await isLocked()) ? 'locked' : await tryLogin() };
    },
    async openAccount() {
      if ((await hostsOfAccount()).length === 0) {
        // Made under another name, so that it never exists without its mark.
        const draft = `${mark}-new`;
        for (const name of [mark, draft])
          await run("CREATE USER IF NOT EXISTS ?@'%' IDENTIFIED BY ? ACCOUNT LOCK", name, generatePassword());
        await run(`GRANT SHOW VIEW ON ${id(mark)}.* TO ?@'%'`, draft);
        await run("RENAME USER ?@'%' TO ?@'%'", draft, account);
      }
      await run("ALTER USER ?@'%' IDENTIFIED BY ? ACCOUNT UNLOCK", account, link.password);
    },
    async lockAccount() {
      await run("ALTER USER ?@'%' ACCOUNT LOCK", account);
      for (const session of await column('SELECT ID FROM information_schema.PROCESSLIST WHERE USER = ?', account))
        await run(`KILL CONNECTION ${Number(session)}`).catch((error) => {
          if (error.code !== 'ER_NO_SUCH_THREAD') throw error;
        });
    },
    dropAccount: () => run("DROP USER IF EXISTS ?@'%', ?@'%', ?@'%'", account, mark, `${mark}-new`),
    async addStore(name, exists) {
      await run(`GRANT SHOW VIEW ON ${id(pattern(name))}.* TO ?@'%'`, mark);
      if (!exists) await run(`CREATE DATABASE ${id(name)} CHARACTER SET utf8mb4`);
      await run(`GRANT ALL ON ${id(pattern(name))}.* TO ?@'%'`, account);
    },
    deleteStore: (name) => run(`DROP DATABASE IF EXISTS ${id(name)}`),
    async revoke(name) {
      const on = `${id(pattern(name))}.*`;
      if ((await grants()).includes(pattern(name))) await run(`REVOKE ALL ON ${on} FROM ?@'%'`, account);
      await run(`REVOKE ALL ON ${on} FROM ?@'%'`, mark);
    },
  };
}

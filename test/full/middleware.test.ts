import { connect } from 'node:net';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { ServerType } from '../../src/kinds/app/middleware/types.ts';
import { eventually, kube, newNamespace, uniqueName } from '../support/cluster.ts';
import { commandContract } from '../support/middleware-apps.ts';
import { appsOf, middlewareContract, newAppName, nothing } from '../support/middleware-contract.ts';
import {
  type Access,
  adminOf,
  clients,
  json,
  makeBucket,
  mongoCommand,
  mysqlQuery,
  openSearchClient,
  postgresQuery,
  withNats,
} from '../support/servers/clients.ts';
import { certifiedName, host, type RealServer, startRealServer } from '../support/servers/start.ts';

const home = await newNamespace('middleware');

interface Suite {
  server: () => RealServer;
  app: ReturnType<typeof appsOf>;
}

/** The contract, and then what is particular to the server. One server runs at a time. */
function describeServer(title: string, type: ServerType, more: (suite: Suite) => void = () => {}): void {
  describe(title, () => {
    let running: RealServer;
    const server = () => running;
    beforeAll(async () => {
      running = await startRealServer(type, { kube, namespace: home });
    });
    afterAll(() => running?.stop());
    middlewareContract(type, home, server, clients[type]);
    commandContract(type, home, server, clients[type]);
    more({ server, app: appsOf(type, home, server) });
  });
}

describeServer('PostgreSQL', 'postgres', ({ server, app }) => {
  type App = ReturnType<typeof app>;
  const query = (holder: App, sql: string) => postgresQuery(holder.given, holder.real('main'), sql);
  const extensionsOf = async (holder: App) =>
    (await query(holder, "SELECT extname FROM pg_extension WHERE extname <> 'plpgsql' ORDER BY 1")).map(
      ({ extname }) => extname,
    );

  test("scripts run once, as the app's own account", async () => {
    const scripts = [
      'BEGIN;',
      'ALTER EXTENSION cube OWNER TO $dbusername;',
      'ALTER DATABASE $databasename SET search_path TO "$user", public',
      'CREATE TABLE IF NOT EXISTS runs (who text) -- a comment',
      'INSERT INTO runs VALUES (session_user)',
      'COMMIT;',
    ];
    const notes = app([{ name: 'main', scripts, extensions: ['earthdistance'] }]);
    await notes.install();
    expect(await notes.install()).toEqual(nothing);
    await notes.remove();
    await notes.install();
    expect(await query(notes, 'SELECT who FROM runs')).toEqual([{ who: notes.given.username }]);
    expect(await query(notes, 'SELECT earth() > 0 AS works')).toEqual([{ works: true }]);
  });

  test.each([
    ['ALTER ROLE $dbusername SUPERUSER', /superuser/i],
    ["SELECT pg_read_file('PG_VERSION')", /permission denied/],
    ['CREATE EXTENSION file_fdw', /permission denied/],
    ["SELECT repeat('x', 1000) FROM generate_series(1, 30000)", /more than 16 MiB/],
  ])('the script %s fails, and leaves nothing', async (script, reason) => {
    const before = await clients.postgres.dump(server());
    const notes = app([{ name: 'main', scripts: [script] }]);
    const plan = await notes.check();
    await expect(notes.ensure(plan)).rejects.toMatchObject({
      code: 'middleware-script',
      message: expect.stringMatching(reason),
    });
    await notes.undo(plan.creates);
    expect(await clients.postgres.dump(server())).toBe(before);
  });

  test('a script that hangs is cancelled, and then undone', async () => {
    const cancelling = new AbortController();
    const stores = [{ name: 'main', scripts: ['SELECT pg_sleep(600)'] }];
    const notes = app(stores, { setting: { signal: cancelling.signal } });
    const plan = await notes.check();
    const running = expect(notes.ensure(plan)).rejects.toThrow('cancelled');
    const sleepers = () =>
      postgresQuery(adminOf(server()), 'postgres', "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    await eventually(async () => expect(await sleepers()).toHaveLength(1));
    cancelling.abort(new Error('cancelled'));
    await running;
    await app(stores, { name: notes.name, secrets: notes.secrets }).undo(plan.creates);
    expect(await sleepers()).toEqual([]);
    expect(await clients.postgres.dump(server())).not.toContain(notes.name);
  });

  test('an extension must be allowed and present, before anything is made', async () => {
    await expect(app([{ name: 'main', extensions: ['file_fdw'] }]).check()).rejects.toThrow(
      '"file_fdw" is not allowed',
    );
    const absent = app([{ name: 'main', extensions: ['absent'] }], { server: { extensions: ['absent'] } });
    await expect(absent.check()).rejects.toThrow('lacks the extension absent');
  });

  test("undoing an upgrade drops its extensions, though the app has set its database's search path against the administrator", async () => {
    const old = app([{ name: 'main', extensions: ['pg_trgm'] }]);
    await old.install();
    await query(
      old,
      `CREATE VIEW pg_extension AS SELECT 1 / 0 AS extname; ALTER DATABASE ${old.real('main')} SET search_path = public, pg_catalog`,
    );
    const upgrade = app([{ name: 'main', extensions: ['pg_trgm', 'earthdistance'] }], {
      name: old.name,
      secrets: old.secrets,
    });
    const { creates } = await upgrade.install();
    await query(old, 'DROP VIEW public.pg_extension');
    expect(await extensionsOf(old)).toEqual(['cube', 'earthdistance', 'pg_trgm']);
    await upgrade.undo(creates);
    expect(await extensionsOf(old)).toEqual(['pg_trgm']);
  });

  test('an administrator who is no superuser will do, as at a hosted service', async () => {
    const name = newAppName();
    await postgresQuery(
      adminOf(server()),
      'postgres',
      `CREATE ROLE ${name} LOGIN CREATEDB CREATEROLE PASSWORD 'hosted'`,
    );
    const stringData = { user: name, secret: 'hosted\r\n' };
    await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: home }, stringData });
    const adminSecret = { name, usernameKey: 'user', passwordKey: 'secret' };
    const notes = app([{ name: 'main', extensions: ['pg_trgm'] }], { server: { adminSecret } });
    await notes.install();
    expect(await extensionsOf(notes)).toEqual(['pg_trgm']);
    expect(await notes.check()).toEqual(nothing);
    await notes.remove(true);
    expect(await clients.postgres.dump(server())).not.toContain(notes.name);
  });

  test('a Service is reached by a port-forward, while apps are given its name', async () => {
    const metadata = { name: 'pg', namespace: home, labels: { app: 'pg' } };
    const spec = { selector: metadata.labels, ports: [{ port: 5432, targetPort: 6543 }] };
    const notes = app(['main'], {
      server: {
        host: `pg.${home}.svc.cluster.local`,
        port: 5432,
        tls: { caSecret: 'postgres-admin', serverName: certifiedName },
      },
      // The sandbox runs no containers, so the last hop leads to the server on loopback.
      setting: {
        kube: Object.assign(Object.create(kube), {
          async connectToPod(...target: unknown[]) {
            expect(target.slice(0, 3)).toEqual([home, 'pg', 6543]);
            return connect(server().port, host);
          },
        }),
      },
    });
    await expect(notes.check()).rejects.toThrow(`the Service ${home}/pg does not exist`);
    await kube.create({ apiVersion: 'v1', kind: 'Service', metadata, spec });
    await expect(notes.check()).rejects.toThrow('has no ready pod');
    await kube.create({ apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers: [{ name: 'pg', image: 'pg' }] } });
    await eventually(() => notes.check());
    await notes.install();
    expect(notes.given.host).toBe(`pg.${home}.svc.cluster.local`);
    await clients.postgres.write({ ...notes.given, host, port: server().port }, notes.real('main'), 'works');
  });

  test("a tenant reaches only a server among the controller's allowed sources", async () => {
    const allowing = (source: string) => app(['main'], { setting: { references: { allowedSources: [source] } } });
    await expect(allowing(`http://${host}:${server().port}`).check()).rejects.toMatchObject({
      code: 'source-not-allowed',
    });
    await allowing(`postgres://${host}:${server().port}`).check();
  });

  test("the server's statement log never sees a password", async () => {
    const notes = app(['main']);
    await notes.install();
    expect(server().place.log()).toContain(`ALTER ROLE "${notes.given.username}" LOGIN`);
    expect(server().place.log()).not.toContain(notes.given.password);
  });
});

function mysqlTests({ server, app }: Suite): void {
  test('a grant does not take the "_" of a name for a wildcard', async () => {
    const notes = app(['main']);
    const lookalike = notes.real('main').replace('_', 'x');
    await clients.mysql.addStore?.(server(), lookalike);
    await notes.install();
    await expect(clients.mysql.read(notes.given, lookalike)).rejects.toThrow('Access denied');
  });

  test('a database that an administrator let the app into does not go with its data', async () => {
    const notes = app(['main']);
    const lent = newAppName();
    await notes.install();
    await clients.mysql.addStore?.(server(), lent);
    await mysqlQuery(adminOf(server()), lent, `GRANT ALL ON ${lent}.* TO '${notes.given.username}'`);
    await notes.remove(true);
    expect(await clients.mysql.dump(server())).toContain(lent);
  });

  test('the longest plain names fit', async () => {
    const notes = app(['n'.repeat(47)], { request: { username: 'u'.repeat(16) } });
    expect([notes.given.username.length, notes.real('n'.repeat(47)).length]).toEqual([32, 63]);
    await notes.install();
    expect(await notes.check()).toEqual(nothing);
  });
}

describeServer('MySQL', 'mysql', (suite) => {
  mysqlTests(suite);

  test('grants work with partial_revokes, under which "_" is no wildcard', async () => {
    await mysqlQuery(adminOf(suite.server()), 'mysql', 'SET GLOBAL partial_revokes = ON');
    const notes = suite.app(['main']);
    await notes.install();
    await clients.mysql.write(notes.given, notes.real('main'), 'works');
    expect(await notes.check()).toEqual(nothing);
  });
});

describeServer('MariaDB', 'mariadb', mysqlTests);

describeServer('MongoDB', 'mongodb', ({ app }) => {
  test("scripts are commands that run once, as the app's own account", async () => {
    const notes = app([{ name: 'main', scripts: ['{"insert": "runs", "documents": [{"by": "$dbusername"}]};'] }]);
    await notes.install();
    expect(await notes.install()).toEqual(nothing);
    const { cursor } = await mongoCommand(notes.given, notes.real('main'), { find: 'runs' });
    expect(cursor.firstBatch).toMatchObject([{ by: notes.given.username }]);
    const greedy = app([{ name: 'main', scripts: ['{"createUser": "boss", "pwd": "x", "roles": []}'] }]);
    await expect(greedy.install()).rejects.toThrow('not authorized');
    await expect(app([{ name: 'main', scripts: ['db.notes.drop()'] }]).check()).rejects.toThrow(
      'is no command document',
    );
  });
});

function prefixTests(
  type: 'minio' | 'elasticsearch',
  { server, app }: Suite,
  make: (access: Access, name: string) => Promise<unknown>,
): void {
  const request = { allowNamespaceBuckets: true, allowNamespaceIndexes: true };
  const client = clients[type];

  test("a prefix covers what the app makes, and no other owner's names", async () => {
    const mary = app(['main'], { owner: 'mary', request });
    const other = app(['main'], { name: mary.name, owner: 'mary-ann', request });
    await other.install();
    await mary.install();
    const own = `${mary.name}-mary-made`;
    expect(mary.given.bucketPrefix ?? mary.given.indexPrefix).toBe(`${mary.name}-mary`);
    await make(mary.given, own);
    await client.write(mary.given, own, 'made');
    await expect(client.read(mary.given, other.real('main'))).rejects.toThrow(client.denied);
    await expect(make(mary.given, uniqueName('elsewhere'))).rejects.toThrow(client.denied);
    expect(await mary.check()).toEqual(nothing);

    // Once declared it is still the app's, and no undo takes it.
    const upgrade = app(['main', 'made'], { name: mary.name, owner: 'mary', secrets: mary.secrets, request });
    expect((await upgrade.install()).creates).toEqual([]);
    await make(mary.given, `${own}-too`);
    await mary.remove(true);
    expect(await client.dump(server())).not.toContain(`${mary.name}-mary-`);
    expect(await other.check()).toEqual(nothing);
  });

  test("a prefix is refused if it would cover what is not the app's", async () => {
    const notes = app([], { request });
    await client.addStore?.(server(), `${notes.name}-alice-backup`);
    await expect(notes.check()).rejects.toThrow(`${notes.name}-alice-backup exists`);
  });
}

describeServer('MinIO', 'minio', (suite) => prefixTests('minio', suite, makeBucket));

describeServer('RabbitMQ', 'rabbitmq', ({ server, app }) => {
  test('a virtual host whose creation was cut off is made anew', async () => {
    const notes = app([]);
    await notes.install();
    const whole = app(['main'], { name: notes.name, secrets: notes.secrets });
    const management = { ...adminOf(server()), port: server().adminPort ?? 0 };
    const { tags } = JSON.parse((await json(management, 'GET', `api/users/${notes.given.username}`)) ?? '');
    const path = `api/vhosts/${whole.real('main')}`;
    await json(management, 'PUT', path, { description: `${tags[0]} (being made)` });
    await whole.install();
    expect(JSON.parse((await json(management, 'GET', path)) ?? '').description).toBe(tags[0]);
    await clients.rabbitmq.write(whole.given, whole.real('main'), 'works');
  });
});

describeServer('NATS', 'nats', ({ app }) => {
  type App = ReturnType<typeof app>;
  const all = { pub: true, sub: true };

  /** What a subscriber hears of a request, and the answer that its sender gets. */
  const ask = (sender: App, receiver: App, subject: string) =>
    withNats(receiver.given, async (connection) => {
      connection.subscribe(subject, { callback: (_, message) => void message?.respond(`${message.string()} back`) });
      await connection.flush();
      return withNats(sender.given, async (own) => (await own.request(subject, 'there', { timeout: 2000 })).string());
    });

  const hear = (listener: App, speaker: App, subject: string) =>
    withNats(listener.given, async (connection) => {
      const subscription = connection.subscribe(subject, { max: 1, timeout: 2000 });
      await connection.flush();
      await withNats(speaker.given, async (own) => {
        own.publish(subject, 'news');
        await own.flush();
      });
      for await (const message of subscription) return message.string();
      return undefined;
    });

  const borrower = (name: string, lender: App, owner = 'alice') => {
    const subjects = ['events', 'calls', 'both', 'private'].map((subject) => ({ name: subject, ...all }));
    return app([], {
      name,
      owner,
      request: { refs: [{ appName: lender.name, appNamespace: `${lender.name}-alice`, subjects }] },
    });
  };

  test("a ref gets the rights that the subject's app exports to it, and only those", async () => {
    const appName = newAppName();
    const lender = app([
      { name: 'events', export: [{ appName, pub: false, sub: true }] },
      { name: 'calls', export: [{ appName, pub: true, sub: false }] },
      { name: 'both', export: [{ appName, ...all }] },
      'private',
    ]);
    const friend = borrower(appName, lender);
    const strangers = [borrower(newAppName(), lender), borrower(appName, lender, 'bob')];
    // The lender may come last, and all may write the Secret at once.
    await Promise.all([friend, ...strangers].map((one) => one.install()));
    await lender.install();
    expect(friend.given.refs).toMatchObject({ [`${lender.name}_events`]: lender.real('events') });
    expect(await hear(friend, lender, lender.real('events'))).toBe('news');
    expect(await ask(friend, lender, lender.real('calls'))).toBe('there back');
    expect(await hear(friend, lender, lender.real('both'))).toBe('news');
    expect(await ask(friend, lender, lender.real('both'))).toBe('there back');
    const denied = 'Permissions Violation';
    await expect(ask(friend, lender, lender.real('events'))).rejects.toThrow(denied);
    await expect(hear(friend, lender, lender.real('calls'))).rejects.toThrow(denied);
    await expect(hear(friend, lender, lender.real('private'))).rejects.toThrow(denied);
    for (const stranger of strangers)
      await expect(hear(stranger, lender, lender.real('events'))).rejects.toThrow(denied);

    await app(['events'], { name: lender.name, secrets: lender.secrets }).install();
    await eventually(() => expect(hear(friend, lender, lender.real('events'))).rejects.toThrow(denied));
  });

  test('a subject has only the rights that it declares, and may hold wildcards', async () => {
    const notes = app([{ name: 'in', permission: { pub: false, sub: true } }, 'jobs.>']);
    await notes.install();
    await expect(ask(notes, notes, notes.real('in'))).rejects.toThrow('Permissions Violation');
    expect(await ask(notes, notes, `${notes.name}-alice.jobs.a.b`)).toBe('there back');
  });

  test('accounts that Davit did not write are left alone', async () => {
    const name = uniqueName('theirs');
    const stringData = { 'accounts.conf': 'theirs: {}' };
    await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: home }, stringData });
    await expect(app(['main'], { server: { adminSecret: { name } } }).check()).rejects.toThrow('Davit did not write');
  });
});

describeServer(
  'Elasticsearch (real OpenSearch indexes behind a stand-in for its security API)',
  'elasticsearch',
  (suite) => {
    prefixTests('elasticsearch', suite, (access, name) => json(access, 'PUT', name, {}));

    describe("with a stand-in for OpenSearch's security API", () => {
      const server = (): RealServer => {
        const running = suite.server();
        return { ...running, platform: { ...running.platform, port: running.openSearchPort ?? 0 } };
      };
      middlewareContract('elasticsearch', home, server, openSearchClient);
    });

    test('a server without security is refused', async () => {
      await expect(suite.app(['main'], { server: { port: suite.server().enginePort } }).check()).rejects.toThrow(
        'lets anyone in',
      );
    });
  },
);

import { expect, test } from 'vitest';
import { describeError } from '../../src/base/error.ts';
import type { ServerType } from '../../src/kinds/app/middleware/types.ts';
import type { AppSecrets } from '../../src/kinds/app/provision.ts';
import { eventually, kube, uniqueName } from './cluster.ts';
import { appOn, identityFor, platformWith, requestFor, type Setting } from './middleware.ts';
import type { Client } from './servers/clients.ts';
import { admin, certifiedName, type RealServer } from './servers/start.ts';

export const nothing = { creates: [], changes: [] };

interface AppOptions {
  name?: string;
  owner?: string;
  namespace?: string;
  domain?: string;
  /** More of the manifest's request. */
  request?: object;
  /** Laid over the Platform's entry. */
  server?: object;
  secrets?: AppSecrets;
  setting?: Partial<Setting>;
}

export const newAppName = (): string => uniqueName('a').replace('-', '');

/** Makes apps that use `server`, whose admin Secret is in `home`. */
export function appsOf(type: ServerType, home: string, server: () => RealServer) {
  return (stores: (string | object)[], { name = newAppName(), owner = 'alice', ...options }: AppOptions = {}) => {
    const platform = platformWith({ [type]: { ...server().platform, ...options.server } }, options.domain);
    const setting = { kube, namespace: home, platform, ...options.setting };
    const identity = identityFor(name, owner, options.namespace);
    return { name, ...appOn(setting, identity, requestFor(type, stores, options.request), options.secrets) };
  };
}

/** What every shared server promises. */
export function middlewareContract(type: ServerType, home: string, server: () => RealServer, client: Client): void {
  const app = appsOf(type, home, server);
  type App = ReturnType<typeof app>;
  const read = (reader: App, declared = 'main', holder = reader) => client.read(reader.given, holder.real(declared));
  // NATS learns of a change a moment after it is written.
  const refused = (attempt: () => Promise<unknown>) => {
    const once = () => expect(attempt()).rejects.toThrow(client.denied);
    return type === 'nats' ? eventually(once, 20_000) : once();
  };
  const dump = () => client.dump(server());

  async function installed(text: string, stores = ['main'], options?: AppOptions): Promise<App> {
    const made = app(stores, options);
    await made.install();
    for (const store of stores) await client.write(made.given, made.real(store), text);
    return made;
  }

  test("the app's credentials work, and another app's data is denied", async () => {
    const alice = await installed('hers');
    const bob = await installed('his', ['main'], { name: alice.name, owner: 'bob' });
    expect([await read(alice), await read(bob)]).toEqual(['hers', 'his']);
    await refused(() => read(bob, 'main', alice));
    await refused(() => client.read({ ...alice.given, password: bob.given.password }, alice.real('main')));
  });

  test('a check writes nothing, and a second run changes nothing', async () => {
    const notes = app(['main', 'more']);
    const before = await dump();
    expect((await notes.check()).creates).toHaveLength(3);
    expect(await dump()).toBe(before);
    await notes.install();
    const after = await dump();
    expect(after).toContain(notes.real('more'));
    const again = app(['main', 'more'], { name: notes.name, secrets: notes.secrets });
    expect(again.given).toEqual(notes.given);
    expect(await again.install()).toEqual(nothing);
    expect(await dump()).toBe(after);
  });

  test('a hostile name stays a name', async () => {
    const victim = await installed('safe');
    const names = [
      `x"; DROP DATABASE "${victim.real('main')}"; --`,
      "`'\\%\n/../${é}",
      'n'.repeat(300),
      ...(type === 'nats' ? [] : ['*']),
    ];
    const hostile = await installed('mine', names, { request: { username: "root'@'%' \"\n" } });
    for (const name of names) expect(await read(hostile, name)).toBe('mine');
    await refused(() => read(hostile, 'main', victim));
    await hostile.remove(true);
    expect(await read(victim)).toBe('safe');
  });

  test('owners whose names run together stay apart', async () => {
    const first = await installed('first', ['ann-db'], { owner: 'mary', request: { username: 'u-ann' } });
    const second = await installed('second', ['db'], {
      name: first.name,
      owner: 'mary-ann',
      request: { username: 'u' },
    });
    expect([await read(first, 'ann-db'), await read(second, 'db')]).toEqual(['first', 'second']);
    await refused(() => read(first, 'db', second));
  });

  test('data survives uninstall and reinstall, and goes with deleteData', async () => {
    const before = await dump();
    const notes = await installed('kept');
    expect((await notes.remove()).join()).toContain(notes.real('main'));
    await refused(() => read(notes));
    // Even with the passwords lost.
    const again = app(['main'], { name: notes.name });
    expect((await again.install()).creates).toEqual([`login of ${notes.given.username}`]);
    expect(await read(again)).toBe('kept');
    expect(await again.remove(true)).toEqual([]);
    expect(await again.remove(true)).toEqual([]);
    expect(await dump()).toBe(before);
    await again.install();
    expect(await read(again)).toBeUndefined();
  });

  test('a store that the manifest drops is kept, and a new user name or domain loses nothing', async () => {
    const old = await installed('kept', ['main', 'extra']);
    const same = { name: old.name, secrets: old.secrets };
    await app(['main'], { ...same, domain: 'moved.test', request: { username: 'renamed' } }).install();
    await app(['main', 'extra'], same).install();
    expect(await read(old, 'extra')).toBe('kept');
  });

  test('a password that differs is set again', async () => {
    const lost = await installed('kept');
    const found = app(['main'], { name: lost.name });
    expect(await found.install()).toEqual({ creates: [], changes: [`account ${found.given.username}`] });
    expect(await read(found)).toBe('kept');
  });

  test('undo removes exactly what the attempt made', async () => {
    const before = await dump();
    const first = app(['main']);
    const { creates } = await first.check();
    await first.undo(creates);
    await first.install();
    await first.undo(creates);
    await first.undo(creates);
    expect(await dump()).toBe(before);

    const old = await installed('kept');
    const upgrade = app(['main', 'added'], { name: old.name, secrets: old.secrets });
    await upgrade.undo((await upgrade.install()).creates);
    expect(await dump()).not.toContain(upgrade.real('added'));
    expect(await read(old)).toBe('kept');

    await old.remove();
    await upgrade.undo((await upgrade.install()).creates);
    await refused(() => read(old));
    await old.install();
    expect(await read(old)).toBe('kept');
  });

  test("the same app of another platform is refused, and cannot remove this one's data", async () => {
    const ours = await installed('kept');
    const theirs = app(['main'], { name: ours.name, domain: 'staging.test' });
    const before = await dump();
    await expect(theirs.ensure(nothing)).rejects.toMatchObject({ code: 'middleware-taken' });
    await theirs.undo([`account ${ours.given.username}`]);
    await theirs.remove(true);
    expect(await dump()).toBe(before);
    expect(await read(ours)).toBe('kept');
  });

  for (const add of (['addStore', 'addAccount'] as const).filter((name) => client[name]))
    test(`${add === 'addStore' ? 'a store' : 'an account'} that was there is never adopted or dropped`, async () => {
      const notes = app(['main']);
      const { creates } = await notes.check();
      if (add === 'addStore') await client.addStore?.(server(), notes.real('main'));
      else await client.addAccount?.(server(), notes.given.username, notes.real('main'));
      const before = await dump();
      await expect(notes.check()).rejects.toMatchObject({ code: 'middleware-taken' });
      await expect(notes.ensure(nothing)).rejects.toMatchObject({ code: 'middleware-taken' });
      await notes.undo(creates);
      await notes.remove(true);
      expect(await dump()).toBe(before);
    });

  test('a cancelled install is finished by the next run, wherever it stopped', async () => {
    const started = performance.now();
    await app(['main']).install();
    const wholeMs = performance.now() - started;
    for (const share of [0.3, 0.5, 0.7, 0.9]) {
      const cut = app(['main'], { setting: { signal: AbortSignal.timeout(Math.round(wholeMs * share)) } });
      await cut.install().catch((error) => expect(error.name).toBe('TimeoutError'));
      const next = app(['main'], { name: cut.name, secrets: cut.secrets });
      // The server may still be carrying out the last statement that it was sent.
      await eventually(() => next.install());
      await client.write(next.given, next.real('main'), 'done');
      expect(await next.check()).toEqual(nothing);
    }
  });

  if (type !== 'nats')
    test("a wrong administrator's password is named as a failure, and never shown", async () => {
      const name = uniqueName('wrong');
      const stringData = { username: admin.username, password: 'not-the-password\n' };
      await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: home }, stringData });
      const notes = app(['main'], { server: { adminSecret: { name } } });
      const error = await notes.check().catch((thrown) => thrown);
      expect(error).toMatchObject({ code: 'middleware-failed' });
      expect(error.cause).toBeUndefined();
      expect(describeError(error)).toMatch(/ at 127\.0\.0\.1:\d+: .*(denied|failed|401|403)/);
      expect(describeError(error)).not.toMatch(new RegExp(`not-the-password|${notes.given.password}`));
    });

  test("TLS takes only the server's own certificate", async () => {
    const over = (tls: object) => app(['main'], { server: { adminPort: server().tlsPort, tls } });
    const caSecret = `${type}-admin`;
    await over({ caSecret }).install();
    await over({ caSecret, serverName: certifiedName }).check();
    await Promise.all([
      expect(over({ caSecret, serverName: 'other.test' }).check()).rejects.toThrow(/does not match/),
      expect(over({ caSecret, serverName: '192.0.2.1' }).check()).rejects.toThrow(/does not match/),
      expect(over({}).check()).rejects.toThrow(/self.signed/),
    ]);
  });
}

import { expect, test } from 'vitest';
import { textAt } from '../../src/base/json.ts';
import type { MiddlewareType } from '../../src/kinds/app/manifest/types.ts';
import type { ServerType } from '../../src/kinds/app/middleware/types.ts';
import { AppTrial, failingHook, trialChart } from './app-trials.ts';
import { davit, eventually, succeed } from './cluster.ts';
import { storesKey } from './middleware.ts';
import type { Access, Client } from './servers/clients.ts';
import { admin, type RealServer } from './servers/start.ts';

/** A market chart that asks for one store, `main`, and puts what it is given into the Secret `connection`. */
export function chartUsing(type: MiddlewareType) {
  const store = { name: 'main', ...(type === 'nats' && { permission: { pub: 'allow', sub: 'allow' } }) };
  const request = type === 'redis' ? { namespace: 'main' } : { username: 'notes', [storesKey[type]]: [store] };
  const template = `apiVersion: v1
kind: Secret
metadata: {name: connection}
stringData:
  {{- with .Values.${type} }}
  url: ${type}://{{ .username }}:{{ .password }}@{{ .host }}:{{ .port }}/{{ .${storesKey[type]}.main }}
  {{- end }}
`;
  return {
    ...trialChart({ middleware: { [type]: { ...request, password: 'public-password' } } }),
    'templates/connection.yaml': template,
  };
}

export async function connectionOf(trial: AppTrial): Promise<Access & { store: string }> {
  const url = new URL(
    Buffer.from(textAt(await trial.get('Secret', 'connection'), 'data', 'url') ?? '', 'base64').toString(),
  );
  const { hostname: host, port, username, password, pathname } = url;
  return { host, port: Number(port), username, password, store: pathname.slice(1) };
}

/** The contract once more, through the command and a chart. */
export function commandContract(type: ServerType, home: string, server: () => RealServer, client: Client): void {
  test('an App gets its store through davit apply, keeps it through delete, and loses it to --delete-data', async () => {
    const trial = new AppTrial(home);
    trial.platform = { middleware: { [type]: server().platform } };
    const fileWith = (spec: object) => trial.file(trial.app({ wait: false, ...spec }, chartUsing(type)));
    const file = fileWith({});
    const printed: string[] = [];
    const run = async (args: string[], code = 0): Promise<string> => {
      const result = await davit(args);
      printed.push(result.stdout, result.stderr);
      expect(result.code, result.stderr).toBe(code);
      return result.stdout + result.stderr;
    };
    const before = await client.dump(server());
    if (type === 'postgres') {
      expect(await run(['plan', ...file])).toMatch(/database x0\w+_main/);
      await run(['apply', ...fileWith({ wait: true, values: { extra: [failingHook('pre-install')] } })], 1);
      expect(await client.dump(server())).toBe(before);
    }

    await run(['apply', ...file]);
    const given = await connectionOf(trial);
    expect(given.password).toMatch(/^[a-zA-Z]\w{39}$/);
    await client.write(given, given.store, 'kept');
    await run(['plan', '--exit-code', ...file]);

    expect(await run(['delete', ...file])).toContain(given.store);
    await eventually(() => expect(client.read(given, given.store)).rejects.toThrow(client.denied));
    await run(['apply', ...file]);
    expect(await connectionOf(trial)).toEqual(given);
    expect(await client.read(given, given.store)).toBe('kept');

    await succeed(davit(['delete', '--delete-data', ...file]));
    expect(await client.dump(server())).toBe(before);
    for (const secret of [given.password, admin.password]) expect(printed.join('')).not.toContain(secret);
  });
}

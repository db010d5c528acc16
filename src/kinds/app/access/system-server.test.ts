import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { accessFor, provide, provisionContext } from '../../../../test/support/access.ts';
import { failureOf, startServer } from '../../../../test/support/chart-servers.ts';
import { describeError } from '../../../base/error.ts';
import { announcements } from './system-server.ts';

const token = 'token-of-alice';
const offer = (name) => ({ provider: [{ name, entrance: 'web', paths: ['/*'], verbs: ['*'] }] });

/** `answers` are used up in turn, and success follows. */
async function setUp(...answers) {
  const calls = [];
  const server = await startServer({
    async otherwise(request, response) {
      calls.push([request.url, await json(request)]);
      (answers.shift() ?? (() => response.end('{"code":0,"message":"success"}')))(response, request);
    },
  });
  const stored = new Map();
  const platform = { systemServer: { url: `${server.url}/{owner}`, secretRef: { name: 'login' } } };
  const access = (manifest, rest?) => accessFor({ manifest, platform, stored, ...rest });
  const { context } = provisionContext(access({}).platform, stored, { token: 'of-anyone', 'token.alice': token });
  const apply = (manifest, rest?) => provide(announcements, access(manifest, rest).provisions[0], context);
  const remove = (manifest) => announcements.remove(access(manifest).provisions[0], context, { deleteData: false });
  return { server, calls, context, apply, remove };
}

test("providers are registered once with the owner's token, changed, and unregistered with the same body", async () => {
  const { server, calls, apply, remove } = await setUp();
  for (const name of ['first', 'first', 'second']) await apply(offer(name));
  await remove(offer('second'));
  await remove(offer('second'));
  const where = { domain: '4358b500.alice.example.test', service: 'web.notes-alice:80' };
  const call = (action, name) => [
    `/alice/provider/v2alpha1/${action}`,
    { app_name: 'notes', app_namespace: 'notes-alice', providers: [{ ...offer(name).provider[0], ...where }] },
  ];
  expect(calls).toEqual([
    call('register', 'first'),
    call('unregister', 'first'),
    call('register', 'second'),
    call('unregister', 'second'),
  ]);
  expect(new Set(server.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${token}`]));
});

test("a permission names the provider's namespace, and its host if it is installed", async () => {
  const { calls, apply } = await setUp();
  const provider = [
    { appName: 'files', providerName: 'read' },
    { appName: 'vault', providerName: 'keys', namespace: 'user-system' },
  ];
  const files = accessFor({ name: 'files', manifest: offer('read') });
  const others = [{ name: 'files', namespace: 'files-alice', access: files.facts }];
  await apply({ permission: { provider, serviceAccount: 'caller' } }, { others });
  const use = (provider_app_name, provider_name, provider_namespace) => ({
    provider_app_name,
    provider_name,
    provider_namespace,
    service_account: 'caller',
  });
  const perm = [
    { ...use('files', 'read', 'files-alice'), provider_domain: files.identity.hosts.web },
    use('vault', 'keys', 'user-system-alice'),
  ];
  expect(calls).toEqual([['/alice/permission/v2alpha1/register', { app: 'notes', appid: '4358b500', perm }]]);
});

test('a server error and a dropped connection are tried again', async () => {
  const { calls, apply } = await setUp(
    (response) => response.writeHead(503).end(),
    (response) => response.destroy(),
  );
  await apply(offer('api'));
  expect(calls).toHaveLength(3);
});

test.for([
  [200, '{"code":1,"message":"TOKEN"}', 'answered 200 with the code 1'],
  [200, '<html>TOKEN', 'answered 200 without a code'],
  [201, '{"code":0}', 'answered 201'],
  [401, 'TOKEN', 'answered 401'],
])('%s %s is a failure that shows no token, and the next run asks again', async ([status, body, expected]) => {
  const { calls, apply } = await setUp((response, { headers }) =>
    response.writeHead(status).end(body.replace('TOKEN', headers.authorization)),
  );
  const text = describeError(await failureOf(apply(offer('api'))));
  expect(text).toContain(expected);
  expect(text).not.toContain(token);
  await apply(offer('api'));
  expect(calls.map(([path]) => path.split('/').at(-1))).toEqual(['register', 'register']);
});

test('a cancellation ends a request that has no answer, and what it may have done is taken back', async () => {
  const cancel = new AbortController();
  const { calls, context, apply, remove } = await setUp(() => cancel.abort(new Error('cancelled')));
  context.signal = cancel.signal;
  await expect(apply(offer('api'))).rejects.toThrow('cancelled');
  context.signal = undefined;
  await remove(offer('api'));
  expect(calls.map(([path]) => path.split('/').at(-1))).toEqual(['register', 'unregister']);
});

import { expect, test } from 'vitest';
import { accessFor, provide, provisionContext } from '../../../../test/support/access.ts';
import { failureOf, startServer, testKeyPair, testStore } from '../../../../test/support/chart-servers.ts';
import { completeCodeFlow, initialToken, startIssuer } from '../../../../test/support/issuer.ts';
import { describeError } from '../../../base/error.ts';
import { registrations } from './registration.ts';

const host = 'https://4358b500.alice.example.test';

function appAt(issuer, secret = { token: `${initialToken}\n` }, charts?) {
  const stored = new Map();
  const access = (redirectUri = '/callback') =>
    accessFor({
      manifest: { options: { oidc: { enabled: true, entranceName: 'web', redirectUri } } },
      platform: issuer ? { oidc: { issuer, secretRef: { name: 'login' } } } : {},
      stored,
    });
  const { context, warnings } = provisionContext(access().platform, stored, secret, charts);
  return {
    stored,
    access,
    context,
    warnings,
    client: () => access().values.oidc.client,
    apply: (path?) => provide(registrations, access(path).provisions[0], context),
    remove: () => registrations.remove(access().provisions[0], context, { deleteData: false }),
  };
}

test("without an issuer the client is Olares' own, and its secret is made once", () => {
  const app = appAt(undefined);
  const { values, provisions, all } = app.access();
  const client = { id: '4358b500.alice', secret: expect.stringMatching(/^[\w-]{72}$/) };
  expect(values.oidc).toEqual({ client, issuer: 'https://auth.alice.example.test' });
  expect(all('Secret')).toMatchObject([{ metadata: { name: 'oidc-secret' }, stringData: app.client() }]);
  expect(provisions).toEqual([]);
});

test('a registered client completes a code flow, follows its redirect URI, and is removed', async () => {
  const issuer = await startIssuer();
  const app = appAt(issuer.url);
  await app.apply();
  const client = app.client();
  expect([...issuer.clients]).toEqual([client.id]);
  expect(await completeCodeFlow(issuer.url, client, `${host}/callback`, 'alice')).toBe('alice');

  const requests = issuer.requests.length;
  expect(await app.apply()).toEqual({ creates: [], changes: [] });
  expect(issuer.requests).toHaveLength(requests);

  // The issuer replaces the management token each time, so the second change needs the first one's answer.
  for (const path of ['/second', '/third']) await app.apply(path);
  expect(app.client()).toEqual(client);
  expect(await completeCodeFlow(issuer.url, client, `${host}/third`, 'bob')).toBe('bob');
  await expect(completeCodeFlow(issuer.url, client, `${host}/callback`, 'bob')).rejects.toThrow('answered 400');

  await app.remove();
  await app.remove();
  expect([[...issuer.clients], app.warnings]).toEqual([[], []]);
  expect([...app.stored.keys()]).toEqual(['oidc.secret']);
});

test('an issuer without registration leaves the client as it is, even once it offers it', async () => {
  const issuer = await startIssuer({ registers: false });
  const app = appAt(issuer.url);
  const client = app.client();
  await app.apply();
  expect(app.warnings).toEqual([expect.stringContaining(`with the redirect URI ${host}/callback`)]);
  const offer = { issuer: issuer.url, registration_endpoint: `${issuer.url}/reg` };
  issuer.paths.set('/.well-known/openid-configuration', JSON.stringify(offer));
  expect(await app.apply()).toEqual({ creates: [], changes: [] });
  expect(app.client()).toEqual(client);
});

test('an answer that cannot be recorded takes the client back', async () => {
  const issuer = await startIssuer();
  const app = appAt(issuer.url);
  const { keep } = app.context;
  app.context.keep = (secrets) => (issuer.clients.size > 0 ? Promise.reject(new Error('no write')) : keep(secrets));
  await expect(app.apply()).rejects.toThrow('no write');
  expect([...issuer.clients]).toEqual([]);
});

test('a lost answer is not asked for twice, and the next run names the client that it left', async () => {
  const issuer = await startIssuer();
  issuer.paths.set('/reg', (request, response) => {
    response.end = () => response.destroy();
    issuer.answer(request, response);
  });
  const app = appAt(issuer.url);
  await expect(app.apply()).rejects.toThrow('socket hang up');
  const [lost, ...more] = issuer.clients;
  expect(more).toEqual([]);

  issuer.paths.delete('/reg');
  await app.apply();
  const { clientName } = await issuer.provider.Client.find(lost);
  expect(app.warnings).toEqual([expect.stringContaining(`the client named "${clientName}" may be left`)]);
  expect((await issuer.provider.Client.find(app.client().id)).clientName).not.toBe(clientName);
});

test('a cancellation during the request still records its answer', async () => {
  const issuer = await startIssuer();
  const app = appAt(issuer.url);
  const cancel = new AbortController();
  app.context.signal = cancel.signal;
  issuer.paths.set('/reg', (request, response) => {
    cancel.abort();
    issuer.answer(request, response);
  });
  await app.apply();
  expect([...issuer.clients]).toEqual([app.client().id]);
});

test('a client that cannot be changed is replaced, and named', async () => {
  const issuer = await startIssuer({ manages: false });
  const app = appAt(issuer.url);
  await app.apply();
  const { id } = app.client();
  await app.apply('/new');
  expect(app.warnings).toEqual([expect.stringContaining(`the client ${id} may be left`)]);
  expect(await completeCodeFlow(issuer.url, app.client(), `${host}/new`, 'alice')).toBe('alice');
  await app.remove();
  expect(app.warnings[1]).toContain('may be left');
});

test('an issuer that is down keeps the removal for a later run', async () => {
  const issuer = await startIssuer();
  const app = appAt(issuer.url);
  await app.apply();
  const path = `/reg/${app.client().id}`;
  issuer.paths.set(path, (_, response) => response.writeHead(501).end());
  await expect(app.remove()).rejects.toThrow('answered 501');
  issuer.paths.delete(path);
  await app.remove();
  expect([...issuer.clients]).toEqual([]);
});

test('a refused token is reported without the token, and leaves nothing to warn of', async () => {
  const issuer = await startIssuer();
  const app = appAt(issuer.url, { token: 'the-wrong-token' });
  const text = describeError(await failureOf(app.apply()));
  expect(text).toMatch(/answered 401 \(invalid_token\)\n.*initial access token/);
  expect(text).not.toContain('the-wrong-token');
  await app.remove();
  expect(app.warnings).toEqual([]);
});

test('the token does not leave TLS, follow a redirect, or go to an issuer of another name', async () => {
  const [elsewhere, issuer] = [await startServer(), await startServer({ tls: 'server' })];
  const app = appAt(issuer.url, { token: initialToken, 'ca.crt': (await testKeyPair()).cert });
  const offer = (fields) =>
    issuer.paths.set('/.well-known/openid-configuration', JSON.stringify({ issuer: issuer.url, ...fields }));
  offer({ registration_endpoint: `${elsewhere.url}/reg` });
  await expect(app.apply()).rejects.toThrow('less secure');
  offer({ registration_endpoint: `${issuer.url}/reg` });
  issuer.paths.set('/reg', (_, response) => response.writeHead(307, { location: elsewhere.url }).end());
  await expect(app.apply()).rejects.toThrow('answered 307');
  offer({ issuer: elsewhere.url });
  await expect(app.apply()).rejects.toThrow(`calls itself "${elsewhere.url}"`);
  expect(elsewhere.requests).toEqual([]);
});

test("a tenant's issuer must be an allowed source", async () => {
  const [allowed, issuer] = [await startServer(), await startServer()];
  const app = appAt(issuer.url, undefined, testStore(undefined, { tenants: { allowedSources: [allowed.url] } }));
  expect((await failureOf(app.apply())).code).toBe('source-not-allowed');
  expect(issuer.requests).toEqual([]);
});

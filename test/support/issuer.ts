import Provider from 'oidc-provider';
import * as openid from 'openid-client';
import { onTestFinished, vi } from 'vitest';
import { startServer } from './chart-servers.ts';

export const initialToken = 'initial-access-token-0123';

/** A real OpenID provider on loopback that lasts as long as the test. `clients` holds the ids that it has registered. */
export async function startIssuer({ registers = true, manages = true } = {}) {
  // It prints a line for each development default that it uses.
  for (const method of ['info', 'warn'] as const) {
    const spy = vi.spyOn(console, method).mockImplementation(() => {});
    onTestFinished(() => spy.mockRestore());
  }
  const server = await startServer({ otherwise: (request, response) => answer(request, response) });
  const provider = new Provider(server.url, {
    features: {
      registration: { enabled: registers, initialAccessToken: initialToken },
      registrationManagement: { enabled: registers && manages, rotateRegistrationAccessToken: true },
    },
    cookies: { keys: ['cookie-key'] },
  });
  const answer = provider.callback();
  const clients = new Set<string>();
  provider.on('registration_create.success', (_, client) => clients.add(client.clientId));
  provider.on('registration_delete.success', (_, client) => clients.delete(client.clientId));
  return { ...server, provider, clients, answer };
}

/** Logs a user in as a browser and an app would, and gives the subject of the ID token. */
export async function completeCodeFlow(issuer: string, { id, secret }, redirectUri: string, login: string) {
  const options = { execute: [openid.allowInsecureRequests] };
  const config = await openid.discovery(new URL(issuer), id, undefined, openid.ClientSecretBasic(secret), options);
  const pkceCodeVerifier = openid.randomPKCECodeVerifier();
  let url = openid.buildAuthorizationUrl(config, {
    redirect_uri: redirectUri,
    scope: 'openid',
    code_challenge: await openid.calculatePKCECodeChallenge(pkceCodeVerifier),
    code_challenge_method: 'S256',
  });
  const cookies = new Map();
  const prompts = ['login', 'consent'];
  // The last redirect leads to the app's own host, which is only read.
  while (url.origin === issuer) {
    const form = url.pathname.startsWith('/interaction/') && {
      method: 'POST',
      body: new URLSearchParams({ prompt: prompts.shift() ?? '', login, password: 'any' }),
    };
    const reply = await fetch(url, {
      redirect: 'manual',
      headers: { cookie: [...cookies.values()].join('; ') },
      ...form,
    });
    for (const line of reply.headers.getSetCookie()) cookies.set(line.split('=')[0], line.split(';')[0]);
    const location = reply.headers.get('location');
    if (!location) throw new Error(`the issuer answered ${reply.status}: ${/error.*/.exec(await reply.text())?.[0]}`);
    url = new URL(location, url);
  }
  return (await openid.authorizationCodeGrant(config, url, { pkceCodeVerifier })).claims()?.sub;
}

import { expect, test } from 'vitest';
import { davitKinds } from './kinds.ts';
import { fenced } from './lease.ts';
import { explainRefusal } from './tenants.ts';

const user = 'system:serviceaccount:shop:default';
const refused = (what, who = user) => ({
  code: 'api-error',
  message: `forbidden: User "${who}" cannot patch resource ${what}`,
});

test.each([
  ['shop', undefined, user],
  ['shop', 'deployer', 'system:serviceaccount:shop:deployer'],
  ['home', 'deployer', 'system:serviceaccount:home:deployer'],
  ['home', undefined, undefined],
])('a resource in %s with the account %s acts as %s', (namespace, serviceAccountName, expected) => {
  for (const kind of davitKinds('home'))
    expect(kind.userOf({ metadata: { namespace }, spec: { serviceAccountName } })).toBe(expected);
});

test.each([
  [
    '"deployments" in API group "apps" in the namespace "web"',
    ['rolebinding --namespace=web admin-shop-default --clusterrole=admin'],
  ],
  [
    '"certificates" in API group "cert-manager.io" in the namespace "web"',
    ['--resource=certificates.cert-manager.io', 'rolebinding --namespace=web davit-certificates-shop-default'],
  ],
  [
    '"namespaces" in API group "" at the cluster scope',
    ['--resource=namespaces', 'clusterrolebinding davit-namespaces-shop-default'],
  ],
])('a refusal of %s gives the commands that lift it', (what, commands) => {
  const { code, hint } = explainRefusal(refused(what), user);
  expect(code).toBe('forbidden');
  expect(hint.split('\n').slice(1)).toEqual(commands.map((command) => expect.stringContaining(command)));
});

test("a refusal of someone else, as in a hook's log, is left as it is", () => {
  const failure = refused('"pods" in API group "" in the namespace "shop"', 'system:serviceaccount:shop:hook');
  expect(explainRefusal(failure, user)).toBe(failure);
});

test('behind a closed fence, no identity writes', async () => {
  const client = { get: async () => 'read', patch: async () => 'written', impersonate: () => client };
  let isOpen = true;
  const tenant = fenced(client, () => isOpen).impersonate(user);
  expect(await tenant.patch()).toBe('written');
  isOpen = false;
  for (const verb of ['create', 'replace', 'apply', 'patch', 'delete'])
    await expect(tenant[verb]()).rejects.toThrow('stopped writing');
  expect(await tenant.get()).toBe('read');
});

import { expect, test } from 'vitest';
import { PflagCommand } from '../helm/pflag.ts';
import { addClusterFlags, clusterChoiceOf } from './cluster.ts';

const choiceOf = (words, env = {}) =>
  clusterChoiceOf(
    addClusterFlags(new PflagCommand()).parse(words.split(' ').filter(Boolean), { from: 'user' }).opts(),
    env,
  );

const env = {
  HELM_NAMESPACE: 'ns',
  HELM_KUBECONTEXT: 'context',
  HELM_KUBEAPISERVER: 'server',
  HELM_KUBETOKEN: 'token',
  HELM_KUBECAFILE: 'ca',
  HELM_KUBEASUSER: 'user',
  HELM_KUBEASGROUPS: 'a, b,',
  HELM_KUBETLS_SERVER_NAME: 'name',
  HELM_KUBEINSECURE_SKIP_TLS_VERIFY: 'false',
};

test("Helm's variables are read", () => {
  expect(choiceOf('', env)).toEqual({
    env,
    namespace: 'ns',
    context: 'context',
    server: 'server',
    token: 'token',
    caFile: 'ca',
    asUser: 'user',
    asGroups: ['a', 'b'],
    tlsServerName: 'name',
    insecureSkipTlsVerify: false,
  });
});

test('flags win over them', () => {
  const words =
    '-n N --kubeconfig K --context C --kube-apiserver S --kube-token T --kube-ca-file F --kube-as-user U ' +
    '--kube-as-group G --kube-as-group H --kube-tls-server-name M --kube-insecure-skip-tls-verify';
  expect(choiceOf(words, env)).toEqual({
    env,
    namespace: 'N',
    kubeconfig: 'K',
    context: 'C',
    server: 'S',
    token: 'T',
    caFile: 'F',
    asUser: 'U',
    asGroups: ['G', 'H'],
    tlsServerName: 'M',
    insecureSkipTlsVerify: true,
  });
});

test('a flag turns off what its variable turns on', () => {
  const insecure = { HELM_KUBEINSECURE_SKIP_TLS_VERIFY: 'true' };
  expect(choiceOf('', insecure).insecureSkipTlsVerify).toBe(true);
  expect(choiceOf('--kube-insecure-skip-tls-verify=false', insecure).insecureSkipTlsVerify).toBe(false);
});

test('two different contexts are refused', () => {
  expect(() => choiceOf('--context staging --kube-context production')).toThrow('disagree');
});

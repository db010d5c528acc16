import { describe, expect, test } from 'vitest';
import { davit, kube, writeFolder } from './support/cluster.ts';
import { annotated, chartFiles, configMap, deployment, hook, job, newRelease, secret } from './support/releases.ts';

const [planted, replaced] = ['pl4nted"<Value>&x', 'r3placed-value'];
const base64 = (text) => Buffer.from(text).toString('base64');
/** The parts that no quoting changes, and the values as a Secret holds them. */
const traces = ['pl4nted', 'r3placed', base64(planted), base64(replaced)];

/** Runs a command, checks all that it printed, and gives that. */
async function output(args, { code = 0, json = false } = {}) {
  const result = await davit(json ? [...args, '-o', 'json'] : args, { env: { DAVIT_DEBUG: '1' } });
  const text = result.stdout + result.stderr;
  expect(result.code, text).toBe(code);
  for (const trace of traces) expect(text, args.join(' ')).not.toContain(trace);
  return text;
}

const secretOf = (field, expression) =>
  `{apiVersion: v1, kind: Secret, metadata: {name: login}, ${field}: {key: ${expression}}}`;
const login = secretOf('stringData', '{{ .Values.flavour | quote }}');
const helmArguments = ({ namespace }, templates, files) => [
  'demo',
  writeFolder(chartFiles(templates, files)),
  '-n',
  namespace,
];
const set = (value) => ['--set-literal', `flavour=${value}`];

describe.concurrent('a planted value shows nowhere', () => {
  test('in plans, results and history, while its change is still seen and applied', async () => {
    const release = await newRelease();
    const templates = [
      secretOf('data', '{{ .Values.flavour | b64enc }}'),
      '{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {url: {{ print "db://" .Values.flavour | quote }}, size: {{ quote .Values.size }}}}',
    ];
    const file = (flavour, size) => ['-f', release.declare(templates, { values: { flavour, size } })];
    await output(['plan', '--full', ...file(planted, 'small')]);
    await output(['plan', ...file(planted, 'small')], { json: true });
    await output(['apply', ...file(planted, 'small')]);
    const plan = await output(['plan', ...file(replaced, 'large')]);
    expect(plan).toMatch(/data\.key: a secret value changes[\s\S]*- small\s+\+ large/);
    await output(['plan', ...file(replaced, 'large')], { json: true });
    await output(['apply', ...file(replaced, 'large')], { json: true });
    expect((await release.live(configMap('copy'))).data.url).toBe(`db://${replaced}`);
    expect((await release.live(secret('login'))).data.key).toBe(base64(replaced));
  });

  test('from valuesFrom, even where the chart puts it in the open', async () => {
    const release = await newRelease();
    const source = { ...secret('source', { 'values.yaml': JSON.stringify({ flavour: planted }) }) };
    await kube.create({ ...source, metadata: { name: 'source', namespace: release.namespace } });
    const file = (templates) => ['-f', release.declare(templates, { valuesFrom: [{ secret: 'source' }] })];
    const labelled = '{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {x: {{ quote .Values.flavour }}}}}';
    expect(await output(['apply', ...file([labelled])], { code: 1 })).toContain('metadata.labels: Invalid value');
    const open = '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {x: {{ quote .Values.flavour }}}}';
    await output(['plan', '--full', ...file([open])]);
    await output(['apply', ...file([open])]);
    await output(['plan', '-f', release.declare([configMap('a')])], { json: true });
    await output(['upgrade', ...helmArguments(release, [labelled]), '--reuse-values'], { code: 1 });
  });

  test.for([
    ['is not base64', [secretOf('data', '{{ quote .Values.flavour }}')], 'Secret'],
    ['is a map', [secretOf('stringData', '{inner: {{ quote .Values.flavour }}}')], 'Secret'],
    ['breaks the YAML', ['kind: Secret\napiVersion: v1\nstringData:\n  key: "{{ .Values.flavour }}"'], 'YAML'],
    [
      'is refused by the template',
      [login, '{{ fail (printf "too weak: %q" .Values.flavour) }}'],
      'too weak: "[the value of flavour]"',
    ],
    [
      'is of the wrong type for a function',
      [login, '{{ mustFromJson .Values.flavour }}{{ .Values.flavour.x }}'],
      'mustFromJson',
    ],
    ['is rendered as a template', [login, '{{ tpl (print .Values.flavour "{{ oops") . }}'], 'oops'],
  ])('in the error when it %s', async ([, templates, cause]) => {
    const release = await newRelease();
    expect(await output(['install', ...helmArguments(release, templates), ...set(planted)], { code: 1 })).toContain(
      cause,
    );
  });

  test('in the error when it fails the schema', async () => {
    const schema = JSON.stringify({ properties: { flavour: { pattern: '^[a-z]+$', enum: ['a'] } } });
    const args = helmArguments(await newRelease(), [login], { 'values.schema.json': schema });
    expect(await output(['install', ...args, ...set(planted)], { code: 1 })).toContain('flavour');
  });

  test('in the error of a dry run on the client', async () => {
    const args = helmArguments(await newRelease(), [login, '{{ fail .Values.flavour }}']);
    await output(['install', ...args, ...set(planted), '--dry-run=client'], { code: 1 });
  });

  test('in the error for a values Secret that is not YAML', async () => {
    const release = await newRelease();
    const texts = [`flavour: "${planted}"`, `flavour: *${replaced}`, `flavour: !!int ${replaced}`, replaced];
    const refuse = async (text, index) => {
      const name = `source-${index}`;
      await kube.create({ ...secret(name, { 'values.yaml': text }), metadata: { name, namespace: release.namespace } });
      const file = release.declare([login], { valuesFrom: [{ secret: name }] });
      expect(await output(['apply', '-f', file], { code: 1 })).toContain(name);
    };
    await Promise.all(texts.map(refuse));
  });

  test('in notes, status and dry runs', async () => {
    const release = await newRelease();
    const args = helmArguments(release, [login], { 'templates/NOTES.txt': 'Log in with {{ .Values.flavour }}.' });
    const named = ['demo', '-n', release.namespace];
    await output(['install', ...args, ...set(planted), '--dry-run=server']);
    expect(await output(['install', ...args, ...set(planted)])).toContain('Log in with ***.');
    await output(['upgrade', ...args, ...set(replaced), '--dry-run=client'], { json: true });
    await output(['upgrade', ...args, ...set(replaced)], { json: true });
    await output(['status', ...named]);
    await output(['status', ...named], { json: true });
    await output(['rollback', ...named, '--dry-run=server']);
    await output(['uninstall', ...named, '--dry-run']);
  });

  test("in a failed hook's log, though its Secret is not the release's", async () => {
    const release = await newRelease();
    await kube.create({
      ...secret('theirs', { key: replaced }),
      metadata: { name: 'theirs', namespace: release.namespace },
    });
    const talker = job('talk', { script: { 'exit-code': '1', log: `tried ${planted} and ${replaced}` } });
    talker.spec.template.spec.containers[0].envFrom = [{ secretRef: { name: 'theirs' } }];
    const noisy = annotated(hook(talker, 'post-install'), { 'helm.sh/hook-output-log-policy': 'hook-failed' });
    const args = helmArguments(release, [secret('login', { key: planted }), noisy]);
    expect(await output(['install', ...args], { code: 1 })).toContain('tried *** and ***');
    expect(await output(['history', 'demo', '-n', release.namespace], { json: true })).toContain(
      'post-install hook failed',
    );
  });

  test("in a crashing pod's log", async () => {
    const release = await newRelease();
    const script = { 'crash-loop': 'true', 'restart-interval': '100ms', log: `password ${planted} refused for admin` };
    const templates = [secret('login', { key: planted, user: 'admin' }), deployment('administration', { script })];
    const text = await output(['apply', '-f', release.declare(templates)], { code: 1 });
    expect(text).toMatch(/pod administration-[\s\S]*password \*\*\* refused/);
  });
});

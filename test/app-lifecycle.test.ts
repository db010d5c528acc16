import { EventEmitter, once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { listApps, plan } from '../src/index.ts';
import { currentRecords } from '../src/kinds/app/others.ts';
import { listAppRecords } from '../src/kinds/app/record.ts';
import { Stored } from '../src/kinds/stored.ts';
import { AppTrial, claim, failingHook, misbehaving, pairChart, trialChart } from './support/app-trials.ts';
import { under } from './support/chart-builder.ts';
import { davit, home, kube, newNamespace, startDavit, succeed, uniqueName } from './support/cluster.ts';
import { openProxy } from './support/releases.ts';

const v2 = trialChart({ version: '2.0.0' });
const withRedis = trialChart({ middleware: { redis: { namespace: 'main' } } });
const workload = (kind: string, name: string, spec: object) => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name },
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name, image: 'a:1' }] } },
    ...spec,
  },
});
const cronJob = {
  apiVersion: 'batch/v1',
  kind: 'CronJob',
  metadata: { name: 'tidy' },
  spec: {
    schedule: '0 0 1 1 *',
    jobTemplate: {
      spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a:1' }] } } },
    },
  },
};

async function writesOf(args: string[]) {
  const proxy = await openProxy();
  const stdout = await succeed(davit(args, proxy));
  return { stdout, writes: proxy.writes().map(({ method, path }) => `${method} ${path}`) };
}

describe.concurrent('an App', () => {
  it('is planned without a write, installed, and then left alone', async () => {
    const trial = new AppTrial();
    const file = trial.file(trial.app({}, withRedis));
    const planned = await writesOf(['plan', ...file]);
    expect(planned.writes).toEqual([]);
    expect(planned.stdout).toContain(`create Deployment ${trial.namespace}/notes`);
    const installed = await succeed(davit(['apply', ...file]));
    expect(installed).toMatch(
      new RegExp(`running\n  entrance web \\(public\\): https://\\w{8}.${trial.owner}.example.test`),
    );
    expect((await writesOf(['apply', ...file])).writes).toEqual([]);
    expect(await davit(['plan', '--exit-code', ...file])).toMatchObject({ code: 0 });
    const listed = await succeed(davit(['app', 'list', '-n', trial.home, '-o', 'json']));
    expect(JSON.parse(listed)).toMatchObject([
      { name: 'notes', owner: trial.owner, version: '1.0.0', state: 'running' },
    ]);
    const [password] = Object.values((await trial.record()).secrets);
    expect(password).toMatch(/^\w{20,}$/);
    expect(listed + installed + planned.stdout).not.toContain(password);
  });

  it("takes a new chart's defaults and new settings, and goes back without the chart", async () => {
    const trial = new AppTrial();
    await trial.converge();
    expect((await trial.command('rollback')).stderr).toContain('no earlier version');
    await trial.converge({}, v2);
    expect(await trial.running()).toBe('web:2.0.0 hello');
    await succeed(trial.command('rollback'));
    expect(await trial.running()).toBe('web:1.0.0 hello');
    await trial.converge({ env: { GREETING: 'hi' } });
    expect(await trial.running()).toBe('web:1.0.0 hi');
    expect(await trial.status()).toMatchObject({ state: 'running', version: '1.0.0', problems: [] });
  });

  it('stops every kind of workload, stays stopped through an upgrade, and resumes with its counts', async () => {
    const trial = new AppTrial();
    const extra = [workload('StatefulSet', 'db', { replicas: 2 }), workload('DaemonSet', 'agent', {}), cronJob];
    const brakes = async () => [
      await trial.replicas(),
      await trial.replicas('StatefulSet', 'db'),
      (await trial.get('DaemonSet', 'agent')).spec.template.spec.nodeSelector,
      (await trial.get('CronJob', 'tidy')).spec.suspend,
    ];
    await trial.converge({ values: { extra } });
    await kube.patch(trial.ref('Deployment'), 'merge', { spec: { replicas: 3 } }, { fieldManager: 'kubectl' });
    await succeed(trial.command('stop'));
    expect(await brakes()).toEqual([0, 0, { 'davit.dev/stopped': 'true' }, true]);
    const stopped = trial.file(
      trial.app({ stopped: true, values: { extra: [...extra, workload('Deployment', 'new', { replicas: 2 })] } }, v2),
    );
    await succeed(davit(['apply', ...stopped]));
    expect([await trial.running(), await trial.replicas(), await trial.replicas('Deployment', 'new')]).toEqual([
      'web:2.0.0 hello',
      0,
      0,
    ]);
    expect((await writesOf(['apply', ...stopped])).writes).toEqual([]);
    await succeed(trial.command('resume'));
    expect([...(await brakes()), await trial.replicas('Deployment', 'new')]).toEqual([3, 2, undefined, false, 2]);
  });

  it('undoes a failed install whole, says so, and can be installed at once', async () => {
    const trial = new AppTrial();
    const { code, stderr } = await trial.apply(
      { values: { extra: [claim('data'), failingHook('post-install')] } },
      withRedis,
    );
    expect(code).toBe(1);
    expect(stderr).toMatch(/post-install hook[^]*The install was undone.\nRemoved:[^]*the namespace notes-/);
    expect([await trial.hasNamespace(), await trial.record()]).toEqual([false, undefined]);
    await plan(kube, [trial.app(), trial.resource('Platform', 'default', trial.platformSpec())], {
      env: { HOME: home },
    });
    await trial.converge();
  });

  it('keeps its data through an uninstall and a failed reinstall, until it is told to delete it', async () => {
    const trial = new AppTrial();
    const file = trial.file(trial.app({ values: { extra: [claim('data')] } }, withRedis));
    await succeed(davit(['apply', ...file]));
    const { secrets } = await trial.record();
    const claims = async () =>
      (await kube.list(trial.ref('PersistentVolumeClaim'))).items.flatMap(({ metadata }) =>
        metadata.deletionTimestamp ? [] : metadata.uid,
      );
    const before = await claims();
    expect(before).toHaveLength(2);
    expect(await succeed(davit(['delete', ...file]))).toContain('--delete-data');
    expect(await trial.get('Deployment')).toBeUndefined();
    const extra = [claim('data'), claim('more'), failingHook('post-install')];
    await expect(trial.converge({ values: { extra } }, withRedis)).rejects.toThrow('The install was undone.');
    expect([await claims(), (await trial.record()).secrets]).toEqual([before, secrets]);
    // Under another name, the same owner's app still opens its data.
    await trial.converge({ values: { extra: [claim('data')] } }, withRedis, 'renamed');
    expect([await claims(), (await trial.record('renamed')).secrets, await trial.record()]).toEqual([
      before,
      secrets,
      undefined,
    ]);
    await succeed(davit(['app', 'uninstall', 'renamed', '-n', trial.home]));
    await succeed(davit(['app', 'uninstall', 'renamed', '-n', trial.home, '--delete-data']));
    expect([await claims(), await trial.hasNamespace(), await trial.record('renamed')]).toEqual([[], false, undefined]);
  });

  it('rolls back an upgrade that does not run, and then has nothing to write for the old file', async () => {
    const trial = new AppTrial();
    const file = trial.file(trial.app());
    await succeed(davit(['apply', ...file]));
    const { stderr } = await trial.apply({ values: { selects: 'nothing', extra: [claim('new')] }, timeout: '2s' }, v2);
    expect(stderr).toMatch(
      /no ready pod is behind port 80 of the Service notes\nThe upgrade was taken back: version 1.0.0 stands/,
    );
    expect(await trial.running()).toBe('web:1.0.0 hello');
    expect(await trial.get('PersistentVolumeClaim', 'new')).toBeDefined();
    await succeed(davit(['apply', ...file]));
    expect((await writesOf(['apply', ...file])).writes).toEqual([]);
  });

  it('does not wait for a skipped entrance, nor for anything with wait: false', async () => {
    const [skipping, hurried] = [new AppTrial(), new AppTrial()];
    const entrances = [{ name: 'web', host: 'notes', port: 80, skip: true }];
    await skipping.converge({ values: { selects: 'nothing' } }, trialChart({ entrances }));
    await hurried.converge({ wait: false, values: misbehaving('never-ready') });
    expect((await hurried.status()).problems).toEqual([
      expect.stringContaining('Deployment'),
      expect.stringContaining('the entrance web'),
    ]);
  });

  it('is kept and stopped if it finds no node, but not if it is slow to start', async () => {
    const [stuck, slow] = [new AppTrial(), new AppTrial()];
    const [{ code, stderr }] = await Promise.all([
      stuck.apply({ unschedulableTimeout: '500ms', values: { replicas: 2, ...misbehaving('unschedulable') } }),
      slow.converge({ unschedulableTimeout: '500ms', values: misbehaving('start-delay', '2s') }),
    ]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/has had no node for 500ms[^]*kept, and stopped/)]);
    expect([await stuck.replicas(), (await stuck.record()).state]).toEqual([0, 'stopped']);
    await stuck.converge({ values: { replicas: 2 } });
    expect(await stuck.replicas()).toBe(2);
  });

  it.each(['app cancel', 'an interrupt'])('is cancelled by %s', async (way) => {
    const trial = new AppTrial();
    const run = startDavit(['apply', ...trial.file(trial.app({ values: misbehaving('never-ready') }))]);
    await trial.reaches('web:1.0.0');
    if (way === 'an interrupt') run.child.kill('SIGINT');
    else expect(await succeed(trial.command('cancel'))).toContain('the install was cancelled');
    expect(await run.result).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('was cancelled\nThe install was undone.'),
    });
    expect([await trial.hasNamespace(), await trial.record()]).toEqual([false, undefined]);
  });

  it("leaves a shared server to its users, and orders one file's Apps by what they need", async () => {
    const trial = new AppTrial();
    const name = uniqueName('pair').replace('-', '');
    const [server, client] = [trial.app({}, pairChart(name)), trial.app({ owner: 'bob' }, pairChart(name), 'bobs')];
    const hasServer = async () =>
      !!(await kube.get({ ...trial.ref('Deployment', `${name}server`), namespace: `${name}server-shared` }));
    await succeed(davit(['plan', ...trial.file(client, server)]));
    await succeed(davit(['apply', ...trial.file(client, server)]));
    expect((await trial.command('uninstall', '--shared')).stderr).toContain('still needed by the App bobs');
    expect(await succeed(trial.command('uninstall'))).toContain('goes on running');
    expect(await hasServer()).toBe(true);
    const whole = { ...server, spec: { ...server.spec, deleteShared: true } };
    await succeed(davit(['delete', ...trial.file(whole, client)]));
    expect(await hasServer()).toBe(false);
  });

  it('deletes no data that an App of another namespace, or another administrator, has taken up', async () => {
    const first = new AppTrial();
    const moved = new AppTrial(undefined, first.owner);
    const filed = trialChart({ permission: { appData: true } });
    const purge = (name) => succeed(davit(['app', 'uninstall', name, '-n', first.home, '--delete-data']));
    const name = uniqueName('llm').replace('-', '');
    const server = trialChart({ name, options: { shared: true } });
    const template = { metadata: { labels: { db: 'db' } }, spec: { containers: [{ name: 'db', image: 'db:1' }] } };
    const spec = { selector: { matchLabels: { db: 'db' } }, template, volumeClaimTemplates: [claim('data')] };
    const values = { extra: [{ apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name: 'db' }, spec }] };
    first.platform = { admins: [first.owner, 'bob'] };
    const file = first.file(first.app({}, filed), first.app({ values }, server, 'server'));
    await succeed(davit(['apply', ...file]));
    await expect(moved.converge({}, filed)).rejects.toThrow(first.home);
    await succeed(davit(['app', 'uninstall', 'notes', '-n', first.home]));
    await succeed(davit(['app', 'uninstall', 'server', '-n', first.home]));
    await Promise.all([moved.converge({}, filed), first.converge({ values, owner: 'bob' }, server, 'bobs')]);
    const [told] = await Promise.all([purge('notes'), purge('server')]);
    expect(told).toContain(`Kept: its data, which the release ${first.namespace}/notes uses`);
    const { items } = await kube.list({ ...first.ref('PersistentVolumeClaim'), namespace: `${name}-shared` });
    expect(items.map(({ metadata }) => [metadata.name, metadata.deletionTimestamp])).toEqual([
      ['data-db-0', undefined],
    ]);
  });

  it("gets neither another's host or kept data, nor a route or a folder that its manifest does not give", async () => {
    const trial = new AppTrial();
    trial.platform = { storageRoot: '/s', users: { bob: { zone: `${trial.owner}.example.test` } } };
    const backend = { service: { name: 'notes', port: { number: 80 } } };
    const route = { ...trial.ref('Ingress'), metadata: { name: 'own' }, spec: { defaultBackend: backend } };
    const paths = ['/', '/s/rootfs/userspace/bob/Home', `/s/userdata/Cache/${trial.owner}/../`];
    const volumes = [...paths, `/s/rootfs/userspace/${trial.owner}/Home`, '/dev/dri'].map((path) => ({
      hostPath: { path },
    }));
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'files' }, spec: { volumes } };
    const { message } = await trial.converge({ values: { extra: [route, pod] } }).catch((error) => error);
    expect(message).toContain(`the route Ingress ${trial.namespace}/own`);
    expect([...message.matchAll(/mounts (.*), where/g)].map(([, path]) => path)).toEqual(paths);

    const ports = [{ port: 80, nodePort: 30_080 }];
    const outward = { type: 'LoadBalancer', externalTrafficPolicy: 'Local', externalIPs: ['192.0.2.1'], ports };
    await trial.converge({
      values: { extra: [{ apiVersion: 'v1', kind: 'Service', metadata: { name: 'idle' }, spec: outward }] },
    });
    const { spec } = await trial.get('Service', 'idle');
    expect([spec.type, spec.externalIPs]).toEqual(['ClusterIP', undefined]);
    await expect(trial.converge({ owner: 'bob' }, undefined, 'bobs')).rejects.toThrow(`as ${trial.owner}'s notes does`);

    await succeed(trial.command('uninstall'));
    const squatter = {
      ...trialChart({ name: 'other', apiVersion: 'v2', spec: { subCharts: [{ name: 'notes' }, { name: 'other' }] } }),
      ...under('notes', trialChart()),
      ...under('other', trialChart({ name: 'other' })),
    };
    await expect(trial.converge({}, squatter, 'other')).rejects.toThrow(`keeps the data of ${trial.owner}'s notes`);
  });

  it('refuses to change its owner, or to double another App', async () => {
    const trial = new AppTrial();
    const { stderr } = await davit(['apply', ...trial.file(trial.app(), trial.app({}, trialChart(), 'twin'))]);
    expect(stderr).toContain('through another App');
    const name = (await trial.record()) ? 'notes' : 'twin';
    const moved = await davit(['apply', ...trial.file(trial.app({ owner: 'bob' }, trialChart(), name))]);
    expect(moved.stderr).toContain(`is notes of ${trial.owner}, and cannot become notes of bob`);
    expect(await trial.running()).toBe('web:1.0.0 hello');
  });

  it('takes account of an App that began while it was being checked', async () => {
    const trial = new AppTrial();
    const name = uniqueName('pair').replace('-', '');
    trial.platform = { admins: [trial.owner, 'bob'] };
    const steps = new EventEmitter();
    const until = once(steps, 'installed');
    const onHeld = () => steps.emit('checking');
    const proxy = await openProxy(({ isDryRun }) => (isDryRun ? { do: 'hold', until, onHeld } : undefined));
    const late = davit(['apply', ...trial.file(trial.app({ owner: 'bob' }, pairChart(name), 'bobs'))], proxy);
    await once(steps, 'checking');
    await trial.converge({}, pairChart(name));
    steps.emit('installed');
    await succeed(late);
    expect((await trial.record('bobs')).current.chart.releases).toMatchObject([{ name, shared: false }]);
  });

  it('sees each change among many records, and reads only those that have changed', async () => {
    const namespace = await newNamespace();
    const write = (name, state) =>
      new Stored(kube, 'app', undefined).update({ namespace, name }, () => state && { manager: { name }, state });
    await Promise.all('abcdefghij'.split('').map((name) => write(name, 'installing')));
    const before = await currentRecords(kube, namespace);
    await Promise.all([write('a', undefined), write('b', 'running'), write('k', 'installing')]);
    const after = await currentRecords(kube, namespace);
    expect(after).toEqual(await listAppRecords(kube, namespace));
    expect(after.filter((record) => !before.includes(record)).map(({ manager }) => manager.name)).toEqual(['b', 'k']);
  });

  it('opens a record of format 1, and takes up its passwords', async () => {
    const trial = new AppTrial();
    const text = readFileSync('test/fixtures/app-record-format-1.json', 'utf8')
      .replaceAll('fixture-home', trial.home)
      .replaceAll('fixture-owner', trial.owner);
    await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: trial.home } });
    await kube.create({
      apiVersion: 'v1',
      kind: 'Secret',
      type: 'davit.dev/app',
      metadata: { name: 'davit.app.notes', namespace: trial.home, labels: { 'davit.dev/stores': 'app' } },
      stringData: { record: text },
    });
    expect(await listApps(kube, { namespace: trial.home })).toMatchObject([
      {
        app: 'notes',
        owner: trial.owner,
        version: '2.0.0',
        state: 'upgrading',
        entrances: [{ name: 'web', level: 'public' }],
      },
    ]);
    await trial.converge({}, withRedis);
    expect(await trial.record()).toMatchObject({ state: 'running', secrets: JSON.parse(text).content.secrets });
    expect(await trial.replicas()).toBe(1);
  });

  it('of the example is rendered without a cluster', async () => {
    const stdout = await succeed(davit(['render', '-f', 'examples/notes/app.yaml'], { kubeconfig: '/nonexistent' }));
    expect(stdout).toMatch(/kind: Ingress[^]*\.alice\.example\.com[^]*kind: Deployment/);
  });

  it('is rendered with the same policies when its Service stands in a List', async () => {
    const folder = join(home, uniqueName('listed'));
    cpSync('examples/notes', folder, { recursive: true });
    const policies = async () => {
      const stdout = await succeed(davit(['render', '-f', join(folder, 'app.yaml')], { kubeconfig: '/nonexistent' }));
      return stdout.split('---\n').filter((text) => text.includes('kind: NetworkPolicy'));
    };
    const plain = await policies();
    expect(plain.join('')).toContain('port: 8080');
    const template = join(folder, 'chart/templates/notes.yaml');
    const [deployment, service] = readFileSync(template, 'utf8').split('---\n');
    writeFileSync(template, `${deployment}---\napiVersion: v1\nkind: List\nitems:\n-\n${service.replace(/^/gm, '  ')}`);
    expect(await policies()).toEqual(plain);
  });
});

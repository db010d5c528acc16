import { describe, expect, it } from 'vitest';
import { kube } from './support/cluster.ts';
import { secret } from './support/releases.ts';
import { after, broken, errorOf, failing, jobGate, member, TestStack, watched } from './support/stacks.ts';

describe.concurrent('gates', () => {
  it('run in their order before dependants start, and again only after a change', async () => {
    const stack = await TestStack.create();
    const gates = [jobGate('last', {}, after('tests')), jobGate('first', {}, after()), { name: 'tests', tests: true }];
    const run = async (text) => {
      const seen = [];
      const onProgress = ({ phase, release, message }) =>
        (phase === 'hook' || phase === 'applying') && seen.push(`${release.name} ${message.replace(/ Pod.*/, '')}`);
      await stack.apply(
        [member('db', text, { gates, values: { hooks: { test: {} } } }), member('web', 'one', after('db'))],
        { onProgress },
      );
      return seen;
    };
    const gating = ['db 1 object', 'db gate first', 'db gate tests', 'db test hook', 'db gate last'];
    expect(await run('one')).toEqual([...gating, 'web 1 object']);
    expect(await run('one')).toEqual([]);
    expect(await run('two')).toEqual(gating);
    expect((await kube.list({ apiVersion: 'batch/v1', kind: 'Job', namespace: stack.namespace })).items).toEqual([]);
  });

  it('run again for a member that is installed anew after an undo', async () => {
    const stack = await TestStack.create();
    const gated = (text) => member('db', text, { gates: [{ name: 'tests', tests: true }] });
    await stack.apply([gated('one'), member('web', 'one', { ...after('db'), values: broken })]);
    expect((await stack.apply([gated('two')])).steps).toEqual(['db installed', 'db passed its gates']);
  });

  it.each([
    ['a Job', jobGate('check', { ...failing, 'sandbox.davit.dev/log': 'the hull leaks with hunter2-hunter2' })],
    ["the chart's tests", { name: 'check', tests: true }],
  ])('fail the rollout with the log of %s', async (_, gate) => {
    const stack = await TestStack.create();
    await stack.apply([member('db', 'one')]);
    const values = { hooks: { test: failing }, extra: [secret('login', { password: 'hunter2-hunter2' })] };
    const result = await stack.apply([
      member('db', 'two', { gates: [gate, jobGate('never')], values }),
      member('web', 'two', after('db')),
    ]);
    expect(errorOf(result, 'db').message).toMatch(/^the gate check did not pass: .*the hull leaks/s);
    expect(JSON.stringify(result)).not.toContain('hunter2');
    expect(result.details.members[0].gates.map(({ phase }) => phase)).toEqual(['Failed', 'Pending']);
    expect(await stack.texts()).toEqual({ db: 'one' });
  });

  it("give Orkestra's executors their arguments, with no values in the Job", async () => {
    const [stack, { proxy, kube }] = await Promise.all([TestStack.create(), watched()]);
    const gates = [
      { name: 'custom', executor: { image: 'custom:1', data: { foo: 'bar' } } },
      {
        name: 'keptn',
        timeout: '90s',
        executor: { image: 'keptn:1', configMapRef: { name: 'settings', namespace: 'keptn' } },
      },
    ];
    const members = [member('db', 'sesame', { gates })];
    const calls = () => {
      const bodies = proxy.writes().flatMap(({ method, body }) => (method === 'DELETE' ? [] : JSON.parse(body)));
      proxy.requests.length = 0;
      return bodies
        .filter(({ kind }) => kind === 'Job')
        .map(({ metadata, spec }) => {
          const { data } = bodies.find((body) => body.kind === 'Secret' && body.metadata.name === metadata.name);
          const decoded = (key) => atob(atob(data[key]));
          const [{ image, args }] = spec.template.spec.containers;
          expect(args[1]).toBe('$(DAVIT_GATE_SPEC)');
          expect(decoded('DAVIT_GATE_SPEC')).toMatch(/kind: HelmRelease\n.*releaseName: db\n.*text: sesame/s);
          return [
            image,
            args[0],
            ...args.slice(2).map((arg) => (arg === '$(DAVIT_GATE_DATA)' ? decoded('DAVIT_GATE_DATA') : arg)),
          ].join(' ');
        });
    };
    const expected = (action) => [
      `custom:1 --spec --action ${action} --timeout 300s --interval 1s --data {"foo":"bar"}`,
      `keptn:1 --spec --action ${action} --timeout 90s --interval 1s --configmap-name settings --configmap-namespace keptn`,
    ];
    await stack.apply(members, { kube });
    expect(calls()).toEqual(expected('install'));
    await stack.remove(members, { kube });
    expect(calls()).toEqual(expected('delete').reverse());
    expect((await kube.list({ apiVersion: 'v1', kind: 'Secret', namespace: stack.namespace })).items).toEqual([]);
  });
});

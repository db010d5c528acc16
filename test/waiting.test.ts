import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { eventually, kube } from './support/cluster.ts';
import {
  annotated,
  configMap,
  deployment,
  hook,
  job,
  newRelease,
  widgetDefinition,
  workload,
} from './support/releases.ts';

const crashing = { 'crash-loop': 'true', 'restart-interval': '200ms', log: 'FATAL: no database' };
/** Far beyond the test's own, so only an early failure can end these waits. */
const patient = { wait: true, timeoutMs: 600_000 };

function barePod(script) {
  const { metadata, spec } = deployment('solo', { script }).spec.template;
  return { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name: 'solo' }, spec };
}

async function podsOf({ namespace }) {
  return (await kube.list({ apiVersion: 'v1', kind: 'Pod', namespace })).items;
}

async function untilRestarted(release, count) {
  await eventually(async () => {
    const [{ status }] = await podsOf(release);
    expect(status.containerStatuses[0].restartCount).toBeGreaterThanOrEqual(count);
  });
}

/** Changes the script of the release's live pods, as what they read or wait for would. */
async function rescript(release, script) {
  const annotations = Object.fromEntries(
    Object.entries(script).map(([key, value]) => [`sandbox.davit.dev/${key}`, value]),
  );
  for (const live of await podsOf(release)) await kube.patch(refOf(live), 'merge', { metadata: { annotations } });
}

vi.setConfig({ maxConcurrency: 10 });

/** Runs named cases at once, since they mostly wait. */
async function all(cases) {
  const results = await Promise.allSettled(Object.values(cases).map(async (run) => run(await newRelease())));
  const failures = results.flatMap(({ reason }, index) =>
    reason ? `${Object.keys(cases)[index]}: ${reason.message}` : [],
  );
  expect(failures).toEqual([]);
}

describe.concurrent('waiting', () => {
  test('a crash loop fails early, with the pod, the reason, its events and its log', async () => {
    const evidence =
      /container main of pod \S+ is in CrashLoopBackOff.*exit code 1[\s\S]*events:\s+BackOff[\s\S]*FATAL: no database/;
    const fails = (object) => (release) => expect(release.deploy([object], patient)).rejects.toThrow(evidence);
    await all({
      deployment: fails(deployment('web', { script: crashing, spec: { replicas: 3 } })),
      statefulSet: fails(workload('StatefulSet', 'db', { script: crashing })),
      daemonSet: fails(workload('DaemonSet', 'agent', { script: crashing })),
      pod: fails(barePod(crashing)),
    });
  });

  test('an image that cannot be pulled, or a quota, fails early', async () => {
    const pullError = { script: { 'pull-error': 'true' } };
    const quota = {
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'none' },
      spec: { hard: { pods: '0' } },
    };
    const fails = (templates, cause) => (release) => expect(release.deploy(templates, patient)).rejects.toThrow(cause);
    await all({
      pull: fails([deployment('web', pullError)], /pod web-\S+ cannot pull its image app:1[\s\S]*events:\s+Failed/),
      hook: fails([hook(job('migrate', pullError), 'pre-install')], /pre-install hook failed.*cannot pull/),
      deployment: fails([quota, deployment('web')], /refused by a quota.*exceeded quota: none/),
      statefulSet: fails([quota, workload('StatefulSet', 'db')], /refused by a quota.*exceeded quota: none/),
    });
  });

  test('a pod that restarts twice, or waits for a node, does not fail', async () => {
    const script = { restarts: '2', 'restart-interval': '4s' };
    await all({
      deployment: (release) => release.deploy([deployment('web', { script })], patient),
      pod: (release) => release.deploy([barePod(script)], patient),
      node: (release) =>
        Promise.all([
          release.deploy([deployment('web', { script: { unschedulable: 'true' } })], patient),
          sleep(19_000).then(() => rescript(release, { unschedulable: null })),
        ]),
    });
  });

  test('pods that already crash do not fail the upgrade that mends them', async () => {
    const afterCrashes = (kind) => async (release) => {
      await release.deploy([workload(kind, 'app', { script: crashing })]);
      await untilRestarted(release, 5);
      await release.deploy([workload(kind, 'app', { script: { 'start-delay': '9s' } })], patient);
    };
    await all({
      deployment: afterCrashes('Deployment'),
      statefulSet: afterCrashes('StatefulSet'),
      async configuration(release) {
        // Its pod is deep in its back-off, and reads the mended ConfigMap only when it next starts.
        const web = deployment('web', { script: { ...crashing, 'restart-interval': '1h' } });
        await release.deploy([web, configMap('settings', { db: 'wrong' })]);
        const { status, ...live } = await eventually(async () => {
          const [first] = await podsOf(release);
          expect(first.status.containerStatuses[0].state.terminated).toBeDefined();
          return first;
        });
        const containerStatuses = [{ ...status.containerStatuses[0], restartCount: 40 }];
        await kube.patch(refOf(live), 'merge', { status: { containerStatuses } }, { subresource: 'status' });
        await sleep(1000);
        const upgrade = release.deploy([web, configMap('settings', { db: 'right' })], patient);
        await Promise.race([upgrade, sleep(10_000)]);
        await untilRestarted(release, 40);
        await Promise.all([upgrade, rescript(release, { 'crash-loop': null })]);
      },
      async missedDeadline(release) {
        const web = deployment('web', { script: { 'never-ready': 'true' }, spec: { progressDeadlineSeconds: 1 } });
        await expect(release.deploy([web, configMap('settings')], patient)).rejects.toThrow('progress deadline');
        await Promise.all([
          release.deploy([web, configMap('settings', { db: 'right' })], patient),
          sleep(8000).then(() => rescript(release, { 'never-ready': null })),
        ]);
      },
      async rollback(release) {
        await release.deploy([workload('StatefulSet', 'db')], patient);
        const failing = release.deploy([workload('StatefulSet', 'db', { script: crashing })], {
          ...patient,
          rollbackOnFailure: true,
        });
        await expect(failing).rejects.toThrow(/CrashLoopBackOff[\s\S]*rolled back to revision 1/);
      },
    });
  });

  test('a Job that failed earlier says how to run it again', async () => {
    const release = await newRelease();
    const deploy = () =>
      release.deploy([job('seed', { script: { 'exit-code': '1' } })], { ...patient, waitForJobs: true });
    await expect(deploy()).rejects.toMatchObject({ code: 'not-ready', hint: undefined });
    await expect(deploy()).rejects.toMatchObject({ hint: expect.stringContaining('Delete it') });
  });

  test('a timeout says what is not ready, and why', async () => {
    const release = await newRelease();
    const web = deployment('web', { script: { 'never-ready': 'true' } });
    await expect(release.deploy([web], { wait: true, timeoutMs: 6000 })).rejects.toThrow(
      /timed out after 6s waiting for Deployment \S+web: 0 of 1 pods ready\n {2}pod web-[\s\S]*Unhealthy/,
    );
  });

  test("a custom resource follows its conditions, the user's rule or its opt-out, but no older generation", async () => {
    const release = await newRelease();
    const definition = widgetDefinition(`${release.namespace}.example.com`);
    definition.spec.versions[0].subresources = { status: {} };
    const widget = (size) => ({
      apiVersion: `${definition.spec.group}/v1`,
      kind: 'Widget',
      metadata: { name: 'w' },
      spec: { size },
    });
    const report = async (status) =>
      kube.patch(refOf(await release.live(widget())), 'merge', { status }, { subresource: 'status' });
    const brief = { wait: true, timeoutMs: 1000 };
    const byPhase = { ...brief, readiness: [{ kind: 'Widget', field: 'status.phase', equals: 'Up' }] };

    await release.deploy([definition, widget(1)], patient);
    await expect(release.deploy([definition, widget(1)], byPhase)).rejects.toThrow('status.phase is not Up');
    await report({
      phase: 'Up',
      observedGeneration: 1,
      conditions: [{ type: 'Ready', status: 'False', message: 'warming' }],
    });
    await release.deploy([definition, widget(1)], byPhase);
    await expect(release.deploy([definition, widget(1)], brief)).rejects.toThrow('warming');
    await expect(release.deploy([definition, widget(2)], byPhase)).rejects.toThrow('before the last change');
    await release.deploy([definition, annotated(widget(3), { 'davit.dev/wait': 'false' })], brief);
    await kube.delete(refOf(definition));
  });
});

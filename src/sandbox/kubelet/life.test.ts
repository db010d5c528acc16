import fc from 'fast-check';
import { expect, test } from 'vitest';
import { lifeOf } from './life.ts';
import { podStatus } from './pod-status.ts';
import { readScript } from './script.ts';

function podWith(script, restartPolicy = 'Always') {
  const annotations = Object.fromEntries(
    Object.entries(script).map(([name, text]) => [`sandbox.davit.dev/${name}`, text]),
  );
  const container = (name, rest = {}) => ({ name, image: name, ...rest });
  const spec = {
    restartPolicy,
    initContainers: [container('init'), container('sidecar', { restartPolicy: 'Always' })],
    containers: [container('app'), container('other')],
  };
  return { metadata: { name: 'pod', namespace: 'shop', annotations }, spec, status: { phase: 'Pending' } };
}

/** The first stages of a pod's life, each with the status that it gives. */
function play(pod, most = 40) {
  const script = readScript(pod);
  const steps = [];
  for (const stage of lifeOf(pod, script, 0)) {
    pod.status = podStatus(pod, script, stage, `second ${steps.length}`);
    if (steps.push({ ...stage, status: pod.status }) === most) break;
  }
  return steps;
}

test.each([
  [{}, 'Always', ['Running']],
  [{}, 'Never', ['Succeeded']],
  [{ 'start-delay': '1s', 'run-time': '1s' }, 'Never', ['Pending', 'Running', 'Succeeded']],
  [{ 'exit-code': '0' }, 'Never', ['Succeeded']],
  [{ 'crash-loop': 'true' }, 'Never', ['Failed']],
  [{ restarts: '1' }, 'OnFailure', ['Running', 'Running', 'Succeeded']],
  [{ restarts: '1', container: 'init' }, 'Always', ['Pending', 'Pending', 'Running']],
  [{ 'never-ready': 'true' }, 'Never', ['Running']],
])('%j with restartPolicy %s goes through %j', (script, restartPolicy, phases) => {
  expect(play(podWith(script, restartPolicy)).map(({ status }) => status.phase)).toEqual(phases);
});

test('a crash loop keeps its pace at first, then slows to one crash in five minutes', () => {
  const crashes = play(podWith({ 'crash-loop': 'true', 'restart-interval': '200ms' }), 60).filter(
    ({ kind }) => kind === 'crashed',
  );
  expect([0, 10, 11, 29].map((index) => crashes[index].lastsMs * 2)).toEqual([200, 200, 400, 300_000]);
});

test.each([
  [{ 'crash-loop': 'yes' }, 'crash-loop must be "true" or "false"'],
  [{ restarts: '-1' }, 'restarts must be a whole number'],
  [{ 'start-delay': '3' }, 'start-delay must be a duration'],
  [{ container: 'absent' }, 'container must name a container'],
  [{ crash: 'true' }, 'crash is not one that the sandbox knows'],
])('%j is refused in the status', (script, message) => {
  const [{ status }] = play(podWith(script));
  expect(status.containerStatuses[0].state.waiting.message).toContain(message);
});

test('any script gives statuses that a kubelet could report', () => {
  const flag = fc.constantFrom('true', 'false');
  const time = fc.constantFrom('0', '1s');
  const scripts = fc.record(
    {
      'crash-loop': flag,
      'pull-error': flag,
      'never-ready': flag,
      restarts: fc.constantFrom('0', '3'),
      'exit-code': fc.constantFrom('0', '9'),
      'start-delay': time,
      'run-time': time,
      container: fc.constantFrom('init', 'sidecar', 'app', 'other'),
    },
    { requiredKeys: [] },
  );
  const property = fc.property(scripts, fc.constantFrom('Always', 'OnFailure', 'Never'), (script, restartPolicy) => {
    const steps = play(podWith(script, restartPolicy), 12);
    const restarts = steps.map((step) => step.restarts);
    expect(restarts).toEqual(restarts.toSorted((a, b) => a - b));
    for (const { status, lastsMs } of steps) {
      const finished = ['Succeeded', 'Failed'].includes(status.phase);
      if (finished) expect([lastsMs, restartPolicy === 'Always']).toEqual([undefined, false]);
      const ready = status.conditions.find(({ type }) => type === 'Ready').status === 'True';
      if (ready) expect(status.containerStatuses.every(({ state }) => state.running)).toBe(true);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

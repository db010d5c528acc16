import type { Environment } from '../../base/directories.ts';
import type { JsonObject } from '../../base/json.ts';
import { firstLine } from '../../base/text.ts';
import type { ProgressEvent } from '../../graph/converge.ts';
import type { ResourceRef } from '../../kinds/declared.ts';
import { isAtWork, type MemberStatus, type StackStatus } from '../../kinds/stack/status.ts';
import { releaseKey } from '../../release/types.ts';
import { type Captioner, captionOf, describePhase, drawStack, membersIn } from './graph-stack.ts';
import { painterFor, printable } from './style.ts';

const frames = ['|', '/', '-', '\\'];
const frameMs = 120;
const mostLiveLines = 12;

interface ProgressDisplay {
  readonly show: (event: ProgressEvent) => void;
  /** Told the status of a resource that has one of its own, as a Stack does. */
  readonly showStatus: (resource: ResourceRef, status: JsonObject) => void;
  end(): void;
}

function describe({ phase, message }: ProgressEvent): string {
  if (phase === 'started') return 'starting';
  if (phase === 'waiting') return `waiting: ${message}`;
  if (phase === 'rolling-back') return `rolling back ${message}`;
  if (phase === 'hook') return `running the ${message}`;
  if (phase === 'warning' || phase === 'failed' || phase === 'stopped') return `${phase}: ${message}`;
  return phase === 'checking' || phase === 'applying' || phase === 'deleting' ? `${phase} ${message}` : message;
}

function lineOf(event: ProgressEvent): string {
  return printable(`${releaseKey(event.release)}: ${describe(event)}`);
}

function titleOf(resource: ResourceRef): string {
  return `${resource.kind} ${releaseKey(resource)}`;
}

function plainDisplay(): ProgressDisplay {
  const told = new Set<string>();
  let unwritten = '';
  const flush = (): void => {
    if (unwritten) process.stderr.write(unwritten);
    unwritten = '';
  };
  // Each write wakes the pipe's reader, so the lines of one turn of the event loop go out together.
  const write = (line: string): void => {
    if (!unwritten) setImmediate(flush);
    unwritten += line;
  };
  return {
    show(event) {
      if (event.phase !== 'started' && event.phase !== 'checking') write(`${lineOf(event)}\n`);
    },
    showStatus(resource, { phase, message }) {
      const line = printable(`${titleOf(resource)}: ${message as string}\n`);
      if (phase === 'RollingBack' && !told.has(line)) write(line);
      told.add(line);
    },
    end: flush,
  };
}

function releasesOf({ subcharts = [], ...member }: MemberStatus): string[] {
  return [member, ...subcharts].map(({ releaseName: name }) => releaseKey({ name, namespace: member.namespace }));
}

/**
 * Keeps each Stack's graph, if it fits, and a line for each other running release at the bottom of the terminal. What
 * has ended scrolls away above them.
 */
function liveDisplay(env: Environment): ProgressDisplay {
  const stream = process.stderr;
  const paint = painterFor(stream, env);
  const marks = { succeeded: paint('green', '\u2713'), failed: paint('red', '\u2717'), stopped: paint('yellow', '-') };
  const running = new Map<string, ProgressEvent>();
  const stacks = new Map<string, StackStatus>();
  let finished: string[] = [];
  let [drawn, frame, done] = [0, 0, 0];
  const draw = (): void => {
    const spinner = paint('cyan', frames[frame++ % frames.length] as string);
    const width = Math.max(1, (stream.columns || 80) - 3);
    const height = Math.max(1, (stream.rows || 24) - 2);
    const caption: Captioner = (release, state) => {
      const event = running.get(releaseKey(release));
      return { ...captionOf(state), ...(event && { detail: firstLine(describe(event)) }) };
    };
    const lines: string[] = [];
    const others = new Map(running);
    for (const [title, { phase, members }] of stacks) {
      const graph = isAtWork(phase) && members.length < height ? drawStack(members, { paint, caption, width }) : [];
      if (graph.length === 0 || lines.length + graph.length >= height) continue;
      lines.push(
        `${spinner} ${`${title}: ${describePhase(phase)}`.slice(0, width)}`,
        ...graph.map((line) => `  ${line}`),
      );
      for (const key of members.flatMap(releasesOf)) others.delete(key);
    }
    const shown = [...others.values()].slice(0, Math.min(mostLiveLines, height - lines.length));
    lines.push(...shown.map((event) => `${spinner} ${firstLine(lineOf(event)).slice(0, width)}`));
    if (others.size > 0 && done + running.size > 1)
      lines.push(paint('dim', `  ${done} done, ${running.size} running`.slice(0, width)));
    const erase = drawn > 0 ? `\x1b[${drawn}F\x1b[J` : '';
    stream.write(erase + [...finished, ...lines].map((line) => `${line}\n`).join(''));
    [drawn, finished] = [lines.length, []];
  };
  const timer = setInterval(draw, frameMs).unref();
  return {
    show(event) {
      const key = releaseKey(event.release);
      if (event.phase === 'succeeded' || event.phase === 'failed' || event.phase === 'stopped') {
        running.delete(key);
        done++;
        finished.push(`${marks[event.phase]} ${lineOf(event)}`);
      } else if (event.phase === 'warning' || event.phase === 'log')
        finished.push(`${paint('yellow', '!')} ${lineOf(event)}`);
      else running.set(key, event);
    },
    showStatus(resource, status) {
      if (membersIn(status).length > 0) stacks.set(titleOf(resource), status as StackStatus);
    },
    end() {
      clearInterval(timer);
      running.clear();
      stacks.clear();
      draw();
    },
  };
}

/** Progress on stderr: live on a terminal, and plain lines in a pipe. */
export function startProgress(env: Environment): ProgressDisplay {
  return process.stderr.isTTY && env.TERM !== 'dumb' ? liveDisplay(env) : plainDisplay();
}

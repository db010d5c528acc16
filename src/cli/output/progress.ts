import type { Environment } from '../../base/directories.ts';
import type { ProgressEvent } from '../../graph/converge.ts';
import { releaseKey } from '../../release/types.ts';
import { painterFor, printable } from './style.ts';

const frames = ['|', '/', '-', '\\'];
const frameMs = 120;
const mostLiveLines = 12;

export interface ProgressDisplay {
  readonly show: (event: ProgressEvent) => void;
  end(): void;
}

function describe({ phase, message }: ProgressEvent): string {
  if (phase === 'waiting') return `waiting: ${message}`;
  if (phase === 'rolling-back') return `rolling back ${message}`;
  if (phase === 'hook') return `running the ${message}`;
  if (phase === 'warning' || phase === 'failed') return `${phase}: ${message}`;
  return phase === 'checking' || phase === 'applying' || phase === 'deleting' ? `${phase} ${message}` : message;
}

function lineOf(event: ProgressEvent): string {
  return printable(`${releaseKey(event.release)}: ${describe(event)}`);
}

function plainDisplay(): ProgressDisplay {
  return {
    show(event) {
      if (event.phase !== 'started' && event.phase !== 'checking') process.stderr.write(`${lineOf(event)}\n`);
    },
    end() {},
  };
}

/** Keeps a line for each running release at the bottom of the terminal. What has ended scrolls away above them. */
function liveDisplay(env: Environment, total: number): ProgressDisplay {
  const stream = process.stderr;
  const paint = painterFor(stream, env);
  const running = new Map<string, string>();
  let finished: string[] = [];
  let [drawn, frame, done] = [0, 0, 0];
  const draw = (): void => {
    const spinner = paint('cyan', frames[frame++ % frames.length] as string);
    const room = Math.max(1, Math.min(mostLiveLines, (stream.rows || 24) - 2));
    const fit = (line: string): string =>
      (line.split('\n', 1)[0] ?? '').slice(0, Math.max(1, (stream.columns || 80) - 3));
    const lines = [...running.values()].slice(0, room).map((line) => `${spinner} ${fit(line)}`);
    if (running.size > 0 && total > 1) lines.push(paint('dim', `  ${done} of ${total} done, ${running.size} running`));
    const erase = drawn > 0 ? `\x1b[${drawn}F\x1b[J` : '';
    stream.write(erase + [...finished, ...lines].map((line) => `${line}\n`).join(''));
    [drawn, finished] = [lines.length, []];
  };
  const timer = setInterval(draw, frameMs).unref();
  return {
    show(event) {
      const key = releaseKey(event.release);
      if (event.phase === 'succeeded' || event.phase === 'failed') {
        running.delete(key);
        done++;
        finished.push(
          `${event.phase === 'failed' ? paint('red', '\u2717') : paint('green', '\u2713')} ${lineOf(event)}`,
        );
      } else if (event.phase === 'warning' || event.phase === 'log')
        finished.push(`${paint('yellow', '!')} ${lineOf(event)}`);
      else running.set(key, lineOf(event));
    },
    end() {
      clearInterval(timer);
      running.clear();
      draw();
    },
  };
}

/** Progress on stderr: live on a terminal, and plain lines in a pipe. */
export function startProgress(env: Environment, total: number): ProgressDisplay {
  return process.stderr.isTTY && env.TERM !== 'dumb' ? liveDisplay(env, total) : plainDisplay();
}

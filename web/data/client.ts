import { useEffect, useState } from 'preact/hooks';
import type { ErrorReply, Problem, Routes } from '../../src/dashboard/api.ts';
import { type Query, queryText } from './router.ts';

const tokenKey = 'davit.token';

/** A tab keeps to the run that it began with. A later one on this port may be for another cluster. */
let token: string | null = null;

/** Moves a token from the address to storage, which is this port's alone and lets a link open in a new tab. */
export function adoptToken(): boolean {
  const given = /^#token=([\w.~-]+)/.exec(location.hash)?.[1];
  token ??= given ?? localStorage.getItem(tokenKey);
  if (!given) return false;
  localStorage.setItem(tokenKey, given);
  history.replaceState(null, '', '/#/');
  return true;
}

class Refusal extends Error {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem.message);
    this.problem = problem;
  }
}

export function problemOf(error: unknown): Problem {
  if (error instanceof Refusal) return error.problem;
  return { code: 'unreachable', message: 'Davit does not answer.', hint: 'Check that "davit ui" is still running.' };
}

export async function send<R extends keyof Routes>(
  route: R,
  input: Routes[R]['input'],
  signal?: AbortSignal,
): Promise<Response> {
  const [method, path] = route.split(' ') as [string, string];
  const headers = { authorization: `Bearer ${token ?? ''}` };
  const response = await (method === 'GET'
    ? fetch(path + queryText(input as Query), { headers, signal, cache: 'no-store' })
    : fetch(path, {
        method,
        headers: { ...headers, 'content-type': 'application/json' },
        body: JSON.stringify(input),
        signal,
      }));
  if (response.status === 401 && localStorage.getItem(tokenKey) === token) localStorage.removeItem(tokenKey);
  if (!response.ok) throw new Refusal(((await response.json()) as ErrorReply).error);
  return response;
}

export async function call<R extends keyof Routes>(
  route: R,
  input: Routes[R]['input'],
  signal?: AbortSignal,
): Promise<Routes[R]['reply']> {
  return (await (await send(route, input, signal)).json()) as Routes[R]['reply'];
}

/** Neither `data` nor `problem` while the first answer is awaited. Both, if a later request failed. */
export interface Asked<T> {
  data?: T;
  problem?: Problem;
  again: () => void;
}

interface Refresh {
  /** Asks again whenever this changes, showing the last answer meanwhile. */
  stamp?: string;
  /** The pause after each answer. */
  everyMs?: number;
}

export function useReply<R extends keyof Routes>(
  route: R,
  input: Routes[R]['input'],
  { stamp, everyMs }: Refresh = {},
): Asked<Routes[R]['reply']> {
  const [attempt, setAttempt] = useState(0);
  const key = JSON.stringify([route, input, attempt]);
  const [answer, setAnswer] = useState<{ key: string; data?: Routes[R]['reply']; problem?: Problem }>();
  useEffect(() => {
    const stop = new AbortController();
    let timer: number | undefined;
    const ask = async (): Promise<void> => {
      try {
        setAnswer({ key, data: await call(route, input, stop.signal) });
      } catch (error) {
        if (stop.signal.aborted) return;
        setAnswer((last) => ({ key, data: last?.key === key ? last.data : undefined, problem: problemOf(error) }));
      }
      later();
    };
    const later = (): void => {
      if (everyMs && !stop.signal.aborted) timer = setTimeout(() => (document.hidden ? later() : void ask()), everyMs);
    };
    void ask();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, stamp, everyMs]);
  return { ...(answer?.key === key ? answer : {}), again: () => setAttempt(attempt + 1) };
}

import { homedir } from 'node:os';
import { join } from 'node:path';

export type Environment = Readonly<Record<string, string | undefined>>;

export function homeDirectory(env: Environment): string {
  return env.HOME || homedir();
}

/** Where downloads and compiled code are kept. Everything in it can be fetched or made again. */
export function cacheDirectory(env: Environment): string {
  return env.DAVIT_CACHE_DIR || join(env.XDG_CACHE_HOME || join(homeDirectory(env), '.cache'), 'davit');
}

import { readFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { type Environment, homeDirectory } from '../base/directories.ts';
import { DavitError, messageOf } from '../base/error.ts';
import { isObject, type Json, type JsonObject, valueAt } from '../base/json.ts';
import { readYaml } from '../go/yaml/read.ts';

/** A map in a kubeconfig, read field by field. An error names the file and the field, never the value. */
export class Section {
  private readonly file: string;
  private readonly label: string;
  private readonly fields: JsonObject;

  constructor(file: string, label: string, fields: Json | undefined) {
    this.file = file;
    this.label = label;
    if (fields !== undefined && fields !== null && !isObject(fields)) throw this.fault('expected a map');
    this.fields = fields ?? {};
  }

  fault(problem: string, hint?: string): DavitError {
    const where = this.label ? `${this.file}: ${this.label}` : this.file;
    return new DavitError('bad-kubeconfig', `kubeconfig ${where}: ${problem}`, { hint });
  }

  value(key: string): Json | undefined {
    return valueAt(this.fields, key) ?? undefined;
  }

  keys(): string[] {
    return Object.keys(this.fields);
  }

  /** Undefined for an empty string too, which in a kubeconfig means "not set". */
  text(key: string): string | undefined {
    const value = this.value(key);
    if (value !== undefined && typeof value !== 'string') throw this.fault(`${key} must be a string`);
    return value || undefined;
  }

  flag(key: string): boolean {
    const value = this.value(key) ?? false;
    if (typeof value !== 'boolean') throw this.fault(`${key} must be true or false`);
    return value;
  }

  /** A path, which is relative to the file that holds it. */
  path(key: string): string | undefined {
    const path = this.text(key);
    return path && resolve(dirname(this.file), path);
  }

  /** PEM given in the file as `KEY-data`. Setting the path `KEY` as well is an error. */
  inlinePem(key: string): string | undefined {
    const data = this.text(`${key}-data`);
    if (data && this.text(key)) throw this.fault(`${key} and ${key}-data are both set`, 'Remove one of them.');
    const pem = data && Buffer.from(data, 'base64').toString();
    if (data && !pem?.includes('-----BEGIN ')) throw this.fault(`${key}-data is not PEM in base64`);
    return pem;
  }

  texts(key: string): string[] {
    const items = this.list(key);
    if (!items.every((item) => typeof item === 'string')) throw this.fault(`${key} must be a list of strings`);
    return items;
  }

  section(key: string, label = this.labelOf(key)): Section {
    return new Section(this.file, label, this.value(key));
  }

  sections(key: string): Section[] {
    return this.list(key).map((item, index) => new Section(this.file, this.labelOf(`${key}[${index}]`), item));
  }

  private list(key: string): Json[] {
    const value = this.value(key) ?? [];
    if (!Array.isArray(value)) throw this.fault(`${key} must be a list`);
    return value;
  }

  private labelOf(key: string): string {
    return this.label ? `${this.label}, ${key}` : key;
  }
}

export interface Kubeconfig {
  /** Where it was looked for, and those of the places that hold a file. */
  searched: string[];
  found: string[];
  currentContext: string | undefined;
  cluster: Map<string, Section>;
  context: Map<string, Section>;
  user: Map<string, Section>;
}

/** Reads a file that the connection depends on. `what` names it in the error. */
export function readSetting(path: string, what: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (cause) {
    throw unreadable(what, path, cause);
  }
}

function unreadable(what: string, path: string, cause: unknown): DavitError {
  const why = /^[A-Z]+: ([^,]+)/.exec(messageOf(cause))?.[1] ?? messageOf(cause);
  return new DavitError('bad-kubeconfig', `cannot read the ${what} ${path}: ${why}`, { cause });
}

function mergeFile(config: Kubeconfig, file: string, bytes: Buffer): void {
  const root = new Section(file, '', readYaml(bytes, { file }));
  const kind = root.text('kind') ?? 'Config';
  if (kind !== 'Config') throw root.fault(`it holds a ${kind}, not a Config`);
  config.found.push(file);
  config.currentContext ??= root.text('current-context');
  for (const type of ['cluster', 'context', 'user'] as const) {
    const names = new Set<string>();
    for (const entry of root.sections(`${type}s`)) {
      const name = entry.text('name') ?? '';
      if (names.has(name)) throw root.fault(`two ${type}s are named "${name}"`);
      names.add(name);
      if (!config[type].has(name)) config[type].set(name, entry.section(type, `${type} "${name}"`));
    }
  }
}

/**
 * Reads the one file given, which must exist; or else those in KUBECONFIG, or else `~/.kube/config`, which need not.
 * The first file to set the current context, or to name an entry, wins, and entries are never mixed.
 */
export function loadKubeconfig(env: Environment, explicitFile?: string): Kubeconfig {
  const listed = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homeDirectory(env), '.kube', 'config')];
  const searched = explicitFile ? [explicitFile] : [...new Set(listed.filter(Boolean))];
  const config: Kubeconfig = {
    searched,
    found: [],
    currentContext: undefined,
    cluster: new Map(),
    context: new Map(),
    user: new Map(),
  };
  for (const file of searched) {
    let bytes: Buffer;
    try {
      bytes = readFileSync(file);
    } catch (cause) {
      if (!explicitFile && (cause as NodeJS.ErrnoException).code === 'ENOENT') continue;
      throw unreadable('kubeconfig', file, cause);
    }
    mergeFile(config, file, bytes);
  }
  return config;
}

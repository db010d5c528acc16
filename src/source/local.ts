import { type Dirent, existsSync, readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import { DavitError, messageOf, naming } from '../base/error.ts';
import { checkFileSize, SizeAllowance } from '../chart/allowance.ts';
import { filesFromArchive, withoutByteOrderMark } from '../chart/archive.ts';
import { type IgnoreRule, parseIgnoreFile } from '../chart/ignore.ts';
import { chartFromFiles } from '../chart/load.ts';
import type { Chart, ChartFile } from '../chart/types.ts';
import { compareBytes } from '../go/bytes.ts';
import { isInside } from './confine.ts';

/** What an entry takes in an archive. Counting it bounds a walk through links that fan out over empty folders. */
const entryBytes = 512;

/** Reads synchronously: a chart is many small files, and a thread-pool trip for each takes several times as long. */
class FolderReader {
  readonly files: ChartFile[] = [];
  readonly #root: string;
  readonly #allowance = new SizeAllowance();
  readonly #ignores: IgnoreRule;
  readonly #entered = new Set<string>();

  constructor(root: string) {
    this.#root = root;
    const ignoreFile = join(root, '.helmignore');
    const rules = existsSync(ignoreFile) && this.#read(this.#follow(ignoreFile, '.helmignore'), '.helmignore');
    this.#ignores = parseIgnoreFile(rules ? rules.toString() : '');
    this.#walk(root, '');
  }

  #follow(link: string, name: string): string {
    const target = realpathSync.native(link);
    if (isInside(this.#root, target)) return target;
    throw new DavitError('invalid-chart', `${name} is a link that leaves the chart`, {
      hint: 'Copy its target into the chart, list it in .helmignore, or declare it as a file:// dependency.',
    });
  }

  #read(path: string, name: string): Buffer {
    const stats = statSync(path);
    if (!stats.isFile()) throw new DavitError('invalid-chart', `${name} is neither a file nor a folder`);
    checkFileSize(name, stats.size);
    this.#allowance.take(stats.size);
    return withoutByteOrderMark(readFileSync(path));
  }

  #walk(folder: string, prefix: string): void {
    if (this.#entered.has(folder)) throw new DavitError('invalid-chart', `${prefix} links to a folder that holds it`);
    this.#entered.add(folder);
    for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) => compareBytes(a.name, b.name))) {
      const name = prefix + entry.name;
      const place = join(folder, entry.name);
      const kind: Dirent | Stats = (entry.isSymbolicLink() && statSync(place, { throwIfNoEntry: false })) || entry;
      if (this.#ignores(name, kind.isDirectory())) continue;
      this.#allowance.take(entryBytes);
      const path = entry.isSymbolicLink() ? this.#follow(place, name) : place;
      if (kind.isDirectory()) this.#walk(path, `${name}/`);
      else this.files.push({ name, data: this.#read(path, name) });
    }
    this.#entered.delete(folder);
  }
}

function readChartFiles(path: string, root: string | undefined): ChartFile[] {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) throw new DavitError('chart-not-found', 'no such chart folder or archive');
    if (root !== undefined && !isInside(realpathSync.native(root), realpathSync.native(path)))
      throw new DavitError('invalid-chart', `the chart lies outside ${root}`);
    if (!stats.isDirectory()) {
      new SizeAllowance().take(stats.size);
      return filesFromArchive(readFileSync(path));
    }
    // Checked first, so that a wrong path such as a home folder is not read whole.
    if (!existsSync(join(path, 'Chart.yaml'))) throw new DavitError('invalid-chart', 'Chart.yaml is missing');
    return new FolderReader(realpathSync.native(path)).files;
  } catch (cause) {
    throw cause instanceof DavitError ? cause : new DavitError('unreadable-chart', messageOf(cause), { cause });
  }
}

/** A chart folder, less what its `.helmignore` names, or an archive. With `root`, it must lie in that folder. */
export async function loadLocalChart(path: string, { root }: { root?: string } = {}): Promise<Chart> {
  return naming(path, () => chartFromFiles(readChartFiles(path, root)));
}

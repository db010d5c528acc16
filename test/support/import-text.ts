import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from '../../src/base/json.ts';
import { readResourceFiles } from '../../src/cli/resource-files.ts';
import { ResourceError } from '../../src/spec/resources.ts';
import { inTemporaryFolder } from './helm-oracle.ts';

/** What `davit import -n home` makes of a file named `f`: its resources and warnings, or its faults. */
export function importText(text: string): Promise<{ written: Json[]; warnings: string[]; faults: string[] }> {
  return inTemporaryFolder(async (folder) => {
    const short = (line: string): string => line.replaceAll(`${folder}/`, '');
    const warnings: string[] = [];
    const options = { namespace: () => 'home', warn: (line: string) => void warnings.push(short(line)) };
    writeFileSync(join(folder, 'f'), text);
    try {
      const resources = await readResourceFiles([join(folder, 'f')], options);
      return { written: resources.map(({ written }) => written), warnings, faults: [] };
    } catch (error) {
      if (!(error instanceof ResourceError)) throw error;
      return { written: [], warnings, faults: error.faults.map(short) };
    }
  });
}

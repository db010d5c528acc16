import { basename } from 'node:path';
import { DavitError } from '../../base/error.ts';
import { nameFromTemplate } from '../../chart/name-template.ts';

export interface NameFlags {
  nameTemplate?: string;
  generateName?: boolean;
}

/** The name that the user gave, or that `--name-template` makes. */
export function chosenName(given: string | undefined, { nameTemplate, generateName }: NameFlags): string | undefined {
  if (given === undefined) return nameTemplate ? nameFromTemplate(nameTemplate) : undefined;
  if (!nameTemplate && !generateName) return given;
  throw new DavitError('usage', `give a name or ${generateName ? '--generate-name' : '--name-template'}, not both`);
}

/** The chart argument's last part, up to its first dot, and the Unix time. */
export function generatedName(chartArgument: string): string {
  return `${basename(chartArgument).split('.', 1)[0] || 'chart'}-${Math.floor(Date.now() / 1000)}`;
}

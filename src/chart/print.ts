import { DavitError } from '../base/error.ts';
import { trimSpace } from '../go/unicode.ts';
import { pathPattern } from './glob.ts';
import { joinManifest } from './manifest.ts';
import { splitDocuments } from './split.ts';
import type { Rendered } from './types.ts';

/** The flags of `helm template` that choose what is printed. */
export interface PrintOptions {
  includeCrds?: boolean;
  noHooks?: boolean;
  skipTests?: boolean;
  /** Patterns for paths inside the chart, such as `templates/*.yaml`. */
  showOnly?: readonly string[];
}

type Printable = Pick<Rendered, 'manifest' | 'hooks' | 'crds'>;

export function printedHooks({ hooks }: Printable, options: PrintOptions): { path: string; text: string }[] {
  return hooks
    .filter(({ events }) => !options.noHooks && !(options.skipTests && events.includes('test')))
    .map(({ path, manifest }) => ({ path, text: manifest }));
}

/** Helm cuts its finished output up again, so only a document that still has its `# Source:` line can be shown. */
function selectDocuments(output: string, patterns: readonly string[]): string {
  const documents = splitDocuments(output).map((text) => ({ text, path: /# Source: [^/]+\/(.+)/.exec(text)?.[1] }));
  return patterns
    .flatMap((pattern) => {
      const matches = pathPattern(pattern);
      const shown = documents.filter(({ path }) => path !== undefined && matches?.(path));
      if (shown.length > 0) return shown.map(({ text }) => `---\n${text}\n`);
      throw new DavitError('template-not-found', `could not find template ${pattern} in chart`, {
        hint: 'Give its path inside the chart, such as templates/service.yaml. One that renders nothing is not found.',
      });
    })
    .join('');
}

/** What `helm template` prints. It may hold raw bytes (see go/bytes.ts). */
export function printRendered(rendered: Printable, options: PrintOptions = {}): string {
  const crds = options.includeCrds ? joinManifest(rendered.crds) : '';
  const output = `${trimSpace(crds + rendered.manifest)}\n${joinManifest(printedHooks(rendered, options))}`;
  return options.showOnly?.length ? selectDocuments(output, options.showOnly) : output;
}

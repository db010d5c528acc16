import { DavitError, messageOf } from '../base/error.ts';
import { sortByBytes } from '../go/bytes.ts';
import { Fields } from './fields.ts';
import { compareKinds, joinManifest, readDocument } from './manifest.ts';
import { splitDocuments } from './split.ts';
import type { Hook, HookDeletePolicy, HookEvent, ManifestDocument, Rendered } from './types.ts';

const HOOK_EVENT = /^((pre|post)-(install|upgrade|rollback|delete)|test)$/;

/** The templates ran, but their output is not a manifest. `output` is all of it, and may hold secrets. */
export class InvalidOutputError extends DavitError {
  readonly #output: string;

  constructor(cause: unknown, output: string) {
    super('invalid-manifest', messageOf(cause), { hint: '`davit template --debug` prints the rendered text.', cause });
    this.#output = output;
  }

  /** A getter, so that logging the error does not print it. */
  get output(): string {
    return this.#output;
  }
}

type Arranged = Pick<Rendered, 'manifest' | 'documents' | 'hooks' | 'warnings'>;

interface Head {
  document: ManifestDocument;
  kind: string;
  name: string;
  annotations: Record<string, string>;
}

/** Helm reads these fields of every document, so one of the wrong type fails the render. */
function readHead(document: ManifestDocument): Head {
  const fields = new Fields(document.object ?? {}, `${document.path}: `);
  fields.text('apiVersion');
  const metadata = fields.struct('metadata');
  const annotations = metadata.textMap('annotations') ?? {};
  return { document, kind: fields.text('kind'), name: metadata.text('name'), annotations };
}

function wordsOf(annotation: string | undefined): string[] {
  return annotation?.split(',').map((word) => word.trim().toLowerCase()) ?? [];
}

/** Sets the hooks apart, and sorts both them and the rest by kind. Documents of one kind keep their order. */
export function arrangeDocuments(unsorted: readonly ManifestDocument[]): Arranged {
  const documents: ManifestDocument[] = [];
  const hooks: Hook[] = [];
  const warnings: string[] = [];
  const heads = unsorted.map(readHead).sort((a, b) => compareKinds(a.kind, b.kind));
  for (const { document, kind, name, annotations } of heads) {
    const events = wordsOf(annotations['helm.sh/hook']).map((event) => (event === 'test-success' ? 'test' : event));
    const unknown = events.find((event) => !HOOK_EVENT.test(event));
    if (events.length === 0) documents.push(document);
    else if (unknown !== undefined) warnings.push(`${document.path}: left out, since "${unknown}" is not a hook event`);
    else {
      const weight = annotations['helm.sh/hook-weight'] ?? '';
      hooks.push({
        name,
        kind,
        path: document.path,
        manifest: document.text,
        events: events as HookEvent[],
        weight: /^[+-]?\d{1,18}$/.test(weight) ? Number(weight) || 0 : 0,
        deletePolicies: wordsOf(annotations['helm.sh/hook-delete-policy']) as HookDeletePolicy[],
        outputLogPolicies: wordsOf(annotations['helm.sh/hook-output-log-policy']),
      });
    }
  }
  return { manifest: joinManifest(documents), documents, hooks, warnings };
}

/** Splits, parses and arranges what each template file gave. */
export function arrangeOutputs(outputs: ReadonlyMap<string, string>): Arranged {
  const files = sortByBytes([...outputs.keys()]).map((path) => ({ path, text: outputs.get(path) ?? '' }));
  try {
    return arrangeDocuments(
      files.flatMap(({ path, text }) => splitDocuments(text).map((document) => readDocument(path, document))),
    );
  } catch (error) {
    if (!(error instanceof DavitError) || error.code === 'chart-limit') throw error;
    throw new InvalidOutputError(error, joinManifest(files.filter(({ text }) => text.trim() !== '')));
  }
}

import { isDeepStrictEqual } from 'node:util';
import { isObject, type JsonObject, valueAt } from '../../base/json.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import { readDocument } from '../manifest.ts';
import { arrangeDocuments } from '../sort.ts';
import type { Rendered } from '../types.ts';
import { within } from './error.ts';
import { compileImageOverride } from './images.ts';
import { compilePatch, liveOnes } from './patches.ts';
import { identityOf, type Subject } from './target.ts';
import type { PostRender } from './types.ts';

/** What became of a document's object. Undefined if it is gone. */
type Outcome = () => JsonObject | undefined;

/** Adds the object to `subjects`, or its items if it is a list. */
function enlist(object: JsonObject | undefined, subjects: Subject[]): Outcome {
  if (!object) return () => undefined;
  const { items } = object;
  if (identityOf(object).kind.endsWith('List') && Array.isArray(items)) {
    const outcomes = items.map((item) => (isObject(item) ? enlist(item, subjects) : () => item));
    return () => ({ ...object, items: outcomes.map((outcome) => outcome()).filter((item) => item !== undefined) });
  }
  const subject: Subject = { original: object, current: object };
  if (identityOf(object).kind !== '') subjects.push(subject);
  return () => subject.current;
}

function withMetadata(object: JsonObject, field: string, entries: Record<string, string> = {}): JsonObject {
  if (Object.keys(entries).length === 0) return object;
  const metadata = isObject(object.metadata) ? object.metadata : {};
  const present = valueAt(metadata, field);
  return { ...object, metadata: { ...metadata, [field]: { ...(isObject(present) ? present : {}), ...entries } } };
}

/** Returns a warning for each setting that found nothing to change. */
function transform(subjects: Subject[], settings: PostRender): string[] {
  const warnings: string[] = [];
  settings.patches?.forEach((patch, index) => {
    const field = `postRender.patches[${index}]`;
    if (!within(field, () => compilePatch(patch)(subjects))) warnings.push(`${field}: its target matches no object`);
  });
  settings.images?.forEach((image, index) => {
    const field = `postRender.images[${index}]`;
    if (!within(field, () => compileImageOverride(image)(subjects)))
      warnings.push(`${field}: no container has the image ${image.name}`);
  });
  for (const subject of liveOnes(subjects)) {
    const labelled = withMetadata(subject.current, 'labels', settings.labels);
    subject.current = withMetadata(labelled, 'annotations', settings.annotations);
  }
  return warnings;
}

/** `change` gives warnings. A document that it does not change keeps its bytes. */
function reshape(rendered: Rendered, change: (subjects: Subject[]) => string[], includeHooks = true): Rendered {
  const hooks = rendered.hooks.map(({ path, manifest }) => readDocument(path, manifest));
  const [open, closed] = includeHooks ? [hooks, []] : [[], hooks];
  const subjects: Subject[] = [];
  const tracked = [...rendered.documents, ...open].map((document) => ({
    document,
    outcome: enlist(document.object, subjects),
  }));
  const unmatched = change(subjects);
  const documents = tracked.flatMap(({ document, outcome }) => {
    const object = outcome();
    if (isDeepStrictEqual(object, document.object)) return [document];
    // The manifest ends each document with a newline of its own; a second would lengthen a final `|+` block.
    return object ? [readDocument(document.path, writeYaml(object).slice(0, -1))] : [];
  });
  // A patch may have changed a kind, a hook's weight, or whether something is a hook at all.
  const arranged = within('postRender', () => arrangeDocuments([...documents, ...closed]));
  return { ...rendered, ...arranged, warnings: [...rendered.warnings, ...unmatched, ...arranged.warnings] };
}

/** The render with `settings` applied. */
export function postRender(rendered: Rendered, settings: PostRender): Rendered {
  return reshape(rendered, (subjects) => transform(subjects, settings), settings.includeHooks);
}

/** The render after `edit` has changed copies of its objects in place, those of hooks and lists included. */
export function editObjects(rendered: Rendered, edit: (objects: JsonObject[]) => void): Rendered {
  return reshape(rendered, (subjects) => {
    edit(subjects.map((subject) => (subject.current = structuredClone(subject.original))));
    return [];
  });
}

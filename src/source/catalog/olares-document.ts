import { DavitError } from '../../base/error.ts';
import type { JsonObject } from '../../base/json.ts';
import { Fields } from '../../chart/fields.ts';
import type { Chart } from '../../chart/types.ts';
import { Budget } from '../../go/budget.ts';
import { compareVersions, parseVersion, tryParse } from '../../go/semver.ts';
import { fromJson } from '../../go/value.ts';
import { readYaml } from '../../go/yaml/read.ts';
import { TemplateSet } from '../../template/template-set.ts';

export const manifestFile = 'OlaresManifest.yaml';

/** What a templated manifest is told. */
export interface ManifestViewer {
  owner: string;
  /** The owner of the app's cluster-scoped instance. */
  admin: string;
  isAdmin: boolean;
  sysVersion?: string;
  olaresEnv?: Record<string, string>;
}

/** Sees the whole of an app, its shared server included. */
export const anyAdmin: ManifestViewer = { owner: 'admin', admin: 'admin', isAdmin: true };

/** An old manifest may not be YAML until it is rendered, and a new one may have braces in its prose. */
function isTemplate(content: Buffer): boolean {
  if (!content.includes('{{')) return false;
  const line = /^\W{0,4}olaresManifest\.version["']?[ \t]*:[ \t]*["']?([\w.]+)/m.exec(content.toString('latin1'));
  const version = tryParse(parseVersion, line?.[1] ?? '');
  return !version || compareVersions(version, parseVersion('0.12.0')) < 0;
}

function render(content: Buffer, { owner, olaresEnv = {}, sysVersion = '', ...rest }: ManifestViewer): string {
  const values: JsonObject = { ...rest, bfl: { username: owner }, olaresEnv, sysVersion };
  const templates = new TemplateSet();
  templates.add(manifestFile, content);
  return templates.execute(manifestFile, fromJson({ Values: values }));
}

/** The fields of an `OlaresManifest.yaml`, with each scalar as it was written. */
export function manifestFields(content: Buffer, viewer: ManifestViewer): Fields {
  const isRendered = isTemplate(content);
  const file = isRendered ? `${manifestFile}, once rendered` : manifestFile;
  const source = isRendered ? render(content, viewer) : content;
  const document = new Budget().run(() => readYaml(source, { file, keepSpelling: true }));
  if (document === null) throw new DavitError('invalid-chart', `${file} is empty`);
  return Fields.ofDocument(document, manifestFile);
}

export function manifestIn({ metadata, raw }: Chart): Buffer {
  const file = raw.find(({ name }) => name === manifestFile);
  if (!file)
    throw new DavitError('invalid-chart', `the chart ${metadata.name} has no ${manifestFile} beside its Chart.yaml`, {
      hint: 'An App needs an Olares chart. Install any other with a Release.',
    });
  return file.data;
}

import * as z from 'zod';
import type { chartReference } from '../../spec/chart-reference.ts';
import { listWords, namespaceName, objectName, text } from '../../spec/fields.ts';
import { type ForeignObject, fieldsOf, foreignKind, opaque, optionsOf, type Place } from '../foreign-object.ts';

type Chart = z.input<typeof chartReference>;

const flag = z.boolean().optional();
const word = z.string().optional();
const localReference = fieldsOf({ name: objectName }).optional();

export function referenceTo<const Kinds extends readonly string[]>(kinds: Kinds) {
  return fieldsOf({ kind: z.enum(kinds), name: objectName, namespace: namespaceName.optional(), apiVersion: word });
}

function sourceKind<Shape extends Record<string, z.ZodType>>(shape: Shape) {
  const spec = fieldsOf({ ...shape, interval: word, suspend: flag, accessFrom: opaque });
  return foreignKind('source.toolkit.fluxcd.io', ['v1', 'v1beta2', 'v1beta1'], spec);
}

const verify = optionsOf({
  provider: z.enum(['cosign', 'notation']),
  secretRef: opaque,
  matchOIDCIdentity: opaque,
  trustedRootSecretRef: opaque,
});

/** A HelmChart's fields, which a HelmRelease can also hold in place. */
export const chartFields = {
  chart: text,
  version: word,
  sourceRef: referenceTo(['HelmRepository', 'GitRepository', 'Bucket']),
  interval: word,
  reconcileStrategy: z.enum(['ChartVersion', 'Revision']).optional(),
  valuesFile: word,
  valuesFiles: z.array(z.string()).optional(),
  ignoreMissingValuesFiles: flag,
  verify,
};

const remote = { url: text, timeout: word, secretRef: localReference, provider: word };
const registry = { ...remote, certSecretRef: localReference, insecure: flag };
const artifact = { ignore: word, serviceAccountName: word, proxySecretRef: localReference };

const helmChart = sourceKind(chartFields);
const helmRepository = sourceKind({ ...registry, type: z.enum(['default', 'oci']).optional(), passCredentials: flag });
const ociRepository = sourceKind({
  ...registry,
  ...artifact,
  ref: optionsOf({ digest: text, semver: text, semverFilter: text, tag: text }),
  layerSelector: optionsOf({ mediaType: text, operation: z.enum(['extract', 'copy']) }),
  verify,
});
const gitRepository = sourceKind({
  ...remote,
  ...artifact,
  ref: optionsOf({ commit: text, name: text, semver: text, tag: text, branch: text }),
  gitImplementation: word,
  recurseSubmodules: flag,
  sparseCheckout: z.array(z.string()).optional(),
  include: opaque,
  verify: opaque,
});

type Reference = { kind: string; name: string; namespace?: string };
type ChartSpec = z.output<z.ZodObject<typeof chartFields>>;
type RemoteSpec = Partial<z.output<z.ZodObject<typeof registry & typeof artifact>>> & { suspend?: boolean };

function checkSignature(settings: z.output<typeof verify>, place: Place): void {
  if (!settings) return;
  if (settings.secretRef || settings.matchOIDCIdentity || settings.trustedRootSecretRef)
    place.refuse('verify the signature yourself, pin that digest as the version, and remove this field');
  else place.warn('is left out: Davit checks no cosign signature, and this one could have been by any signer');
}

/** Exclusions that leave a chart whole are the usual ones: everything out, then a folder back in. */
function keepsWhole(ignore: string, path: string): boolean {
  const [first, ...others] = ignore
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith('#'));
  const holdsChart = (line: string): boolean => `${path}/`.startsWith(line.replace(/^!\/?|\/(\*\*)?$/g, '') + '/');
  return first === undefined || (first === '/*' && others.every((line) => line[0] === '!') && others.some(holdsChart));
}

/** Finds the chart of one HelmRelease among the sources of a run. */
export class ChartFinder {
  readonly #objects: readonly ForeignObject[];
  readonly #release: ForeignObject;

  constructor(objects: readonly ForeignObject[], release: ForeignObject) {
    this.#objects = objects;
    this.#release = release;
  }

  /** `owner` is the object that holds the spec. */
  fromSpec(spec: ChartSpec, place: Place, owner = this.#release): Chart | undefined {
    checkSignature(spec.verify, place.at('verify'));
    const path = spec.chart.replace(/^(\.?\/)+|\/+$/g, '') || '.';
    for (const field of ['valuesFile', 'valuesFiles'] as const) {
      const files = [spec[field] || []].flat().map((file) => file.replace(/^\.\//, ''));
      if (files.some((file) => file !== 'values.yaml' && file !== `${path}/values.yaml`))
        place.at(field).refuse('copy those files into values, or into a ConfigMap under valuesFrom');
    }
    const source = this.#find(spec.sourceRef, place.at('sourceRef'), owner);
    if (!source) return undefined;
    return source.kind === 'GitRepository' ? this.#inGit(source, path) : this.#inRepository(source, spec);
  }

  fromReference(reference: Reference, place: Place): Chart | undefined {
    const source = this.#find(reference, place, this.#release);
    if (source?.kind !== 'HelmChart') return source && this.#inRegistry(source);
    const spec = source.read(helmChart)?.spec;
    source.at('spec').refuseAny(spec, { suspend: 'pin the version, or suspend the HelmRelease' });
    return spec && this.fromSpec(spec, source.at('spec'), source);
  }

  /** Kustomize fills in namespaces later, so one that a file leaves out matches any, unless another matches exactly. */
  #find({ kind, name, namespace }: Reference, place: Place, owner: ForeignObject): ForeignObject | undefined {
    if (kind === 'Bucket' || kind === 'ExternalArtifact')
      return place.at('kind').refuse('publish the chart in a repository, a registry or git');
    const home = namespace ?? owner.namespace;
    const named = this.#objects.filter((object) => object.kind === kind && object.name === name);
    const exact = named.filter((object) => object.namespace === home);
    const found = exact.length > 0 ? exact : named.filter((object) => !home || !object.namespace);
    const specs = new Set(found.map(({ document }) => JSON.stringify((document.content as { spec?: unknown }).spec)));
    if (specs.size === 1) return found[0];
    const wanted = `${kind} ${home ? `${home}/` : ''}${name}`;
    if (found.length === 0)
      return place.fault(`names ${wanted}, which is in none of the files; add the file that has it`);
    const places = found.map(({ document }) => document.originOf([])).map(({ file, line }) => `${file}:${line}`);
    return place.fault(
      `names ${wanted}, which differs between ${listWords(places, 'and')}; keep one, or set namespaces`,
    );
  }

  #access(source: ForeignObject, spec: RemoteSpec): Pick<Chart, 'secretRef' | 'plainHttp'> {
    const place = source.at('spec');
    const login = 'put a login in a Secret under secretRef, or leave it to your own Helm, Docker or git login';
    place.refuseAny(spec, {
      provider: spec.provider === 'generic' ? undefined : login,
      serviceAccountName: login,
      proxySecretRef: 'set HTTPS_PROXY where Davit runs',
      suspend: 'pin the version, or suspend the HelmRelease',
    });
    const { secretRef, certSecretRef } = spec;
    if (secretRef && certSecretRef && secretRef.name !== certSecretRef.name)
      place.at('certSecretRef').refuse('put the login and the certificates in one Secret, and name it in both fields');
    const secret = secretRef ?? certSecretRef;
    const home = this.#release.namespace;
    if (secret && source.namespace && source.namespace !== home) {
      const advice = `copy the Secret ${secret.name} from ${source.namespace} to ${home ?? 'that one'}`;
      place.at(secretRef ? 'secretRef' : 'certSecretRef').warn(`is read in the Release's namespace: ${advice}`);
    }
    return { secretRef: secret, plainHttp: spec.insecure };
  }

  #inRepository(source: ForeignObject, { chart, version }: ChartSpec): Chart | undefined {
    const spec = source.read(helmRepository)?.spec;
    if (!spec) return undefined;
    const passCredentials = spec.passCredentials || undefined;
    const range = version === '*' ? undefined : version || undefined;
    return { repository: spec.url, name: chart, version: range, ...this.#access(source, spec), passCredentials };
  }

  #inRegistry(source: ForeignObject): Chart | undefined {
    const spec = source.read(ociRepository)?.spec;
    if (!spec) return undefined;
    const place = source.at('spec');
    const { ref = {}, layerSelector } = spec;
    checkSignature(spec.verify, place.at('verify'));
    place.refuseAny(spec, { ignore: 'leave those files out when the chart is packaged' });
    if (!ref.digest) place.at('ref').refuseAny(ref, { semverFilter: 'narrow the range in semver, or name a tag' });
    if (layerSelector?.mediaType && !/helm\.chart\.content|^application\/tar\+gzip$/.test(layerSelector.mediaType))
      place.at('layerSelector', 'mediaType').refuse('push the chart with `helm push`');
    const [, repository, name] = /^(oci:\/\/.+)\/([^/]+)\/?$/.exec(spec.url) ?? [];
    if (!name) return place.at('url').fault('must be oci://HOST/PATH');
    this.#release
      .at('spec', 'chartRef')
      .warn("makes Flux add a digest to the chart's version, and Davit does not: pods labelled with it restart once");
    // To Flux `1.2` under semver is a range. From a registry, Davit would take it as a tag.
    const range = ref.semver?.replace(/^v?\d+(\.\d+)?$/, '$&.x');
    return { repository, name, version: ref.digest ?? range ?? ref.tag ?? 'latest', ...this.#access(source, spec) };
  }

  #inGit(source: ForeignObject, path: string): Chart | undefined {
    const spec = source.read(gitRepository)?.spec;
    if (!spec) return undefined;
    const place = source.at('spec');
    place.refuseAny(spec, {
      recurseSubmodules: 'name the repository that holds the chart itself',
      include: 'name the repository that holds the chart itself',
      verify: 'verify the commit yourself, pin it under ref.commit, and remove this field',
      ignore: keepsWhole(spec.ignore ?? '', path) ? undefined : "move those patterns to the chart's .helmignore",
    });
    const usesKey = spec.url.startsWith('ssh://') && spec.secretRef !== undefined;
    if (usesKey)
      place.at('secretRef').warn('is left out: SSH uses your own keys, and the controller needs an https URL');
    const { commit, name, semver, tag, branch = 'master' } = spec.ref ?? {};
    const fixed = commit ?? name;
    return {
      git: spec.url,
      ...(semver && !fixed ? { version: semver } : { ref: fixed ?? tag ?? branch }),
      path: path === '.' ? undefined : path,
      ...this.#access(source, usesKey ? { ...spec, secretRef: undefined } : spec),
    };
  }
}

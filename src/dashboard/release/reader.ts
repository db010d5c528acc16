// Reads a release together with all that must be masked in it.
import { type JsonObject, textAt } from '../../base/json.ts';
import { Ledger } from '../../kinds/package/ledger.ts';
import { isSecretSetting } from '../../kinds/package/settings.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/types.ts';
import { type HistoryEntry, readHistory } from '../../release/inspect/revisions.ts';
import { objectsIn, secretsOf } from '../../release/inspect/masking.ts';
import { secretsReadBy } from '../../release/objects/kept-data.ts';
import { recordType } from '../../release/records/secret.ts';
import { isSecretObject, type SecretValues } from '../../release/secret-values.ts';
import { inSession } from '../../release/session.ts';
import { type Manager, releaseKey } from '../../release/types.ts';
import type { Place } from '../api.ts';
import type { Context } from '../context.ts';
import { asSecret, credentialLikeIn, credentialsIn, passwordsInTheOpen } from './credentials.ts';

/** A page asks several things of one release at once, and again while it is open. */
const releasesKept = 8;

export interface OpenRelease {
  /** Oldest first, unmasked, and never empty. */
  history: HistoryEntry[];
  /** Those of every revision, and of the Secrets around it. */
  secrets: SecretValues;
}

interface Recorded extends OpenRelease {
  /** The names of the Secrets that any revision makes, or that its pods read. */
  usedSecrets: Set<string>;
  /** The user's values that could be credentials. */
  given: Set<string>;
}

/** Teaches the settings whose names say that they are secret. */
export function addSettings(secrets: SecretValues, settings: JsonObject): void {
  secrets.addValues(
    settings,
    Object.keys(settings).flatMap((name) => (isSecretSetting(name) ? [[name]] : [])),
  );
}

export class ReleaseReader {
  readonly #context: Context;
  readonly #kept = new Map<string, { versions: string; recorded: Promise<Recorded> }>();

  constructor(context: Context) {
    this.#context = context;
  }

  async open({ name, namespace }: Place, signal: AbortSignal): Promise<OpenRelease> {
    const [recorded, around] = await Promise.all([
      this.#recorded({ name, namespace }),
      this.#secretsIn(namespace, signal),
    ]);
    const { history, usedSecrets, given } = recorded;
    const { record, state } = history.at(-1) as HistoryEntry;
    if (record && record.namespace !== namespace) around.push(...(await this.#secretsIn(record.namespace, signal)));
    const secrets = recorded.secrets.copy();
    // Helm does not record what a chart looked up, and an operator may have filled a Secret in since.
    for (const secret of around)
      secrets.addObject(usedSecrets.has(secret.metadata.name) ? secret : asSecret(credentialsIn(secret, given)));
    if (state.manager?.kind === 'Package') addSettings(secrets, await this.#settingsOf(state.manager, signal));
    return { history, secrets };
  }

  async #secretsIn(namespace: string, signal: AbortSignal): Promise<KubeObject[]> {
    const selection = { apiVersion: 'v1', kind: 'Secret', namespace, fieldSelector: `type!=${recordType}` };
    try {
      return (await this.#context.kube.list(selection, { signal })).items;
    } catch (error) {
      if (hasStatus(error, 403)) return [];
      throw error;
    }
  }

  #settingsOf(manager: Manager, signal: AbortSignal): Promise<JsonObject> {
    return inSession(this.#context.kube, async (session) => {
      const record = await new Ledger(session, signal).named(manager).catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
      });
      return record?.spec.settings ?? {};
    });
  }

  async #recorded(release: Place): Promise<Recorded> {
    const key = releaseKey(release);
    const { revisions } = await inSession(this.#context.kube, (session) => session.records.history(release));
    const versions = revisions.map(({ resourceVersion }) => resourceVersion).join();
    const known = this.#kept.get(key);
    const entry = known?.versions === versions ? known : { versions, recorded: this.#read(release) };
    this.#kept.delete(key);
    this.#kept.set(key, entry);
    for (const oldest of [...this.#kept.keys()].slice(0, -releasesKept)) this.#kept.delete(oldest);
    return entry.recorded.catch((error: unknown) => {
      this.#kept.delete(key);
      throw error;
    });
  }

  async #read(release: Place): Promise<Recorded> {
    const { kube, signal } = this.#context;
    const history = await readHistory(kube, release, { signal });
    const loaded = history.flatMap((entry) => (entry.record ? entry : []));
    const secrets = await secretsOf(loaded, kube);
    for (const { record } of loaded) secrets.addValues(record.chart.values ?? {});
    const objects = loaded.flatMap(({ record }) => [record, ...(record.hooks ?? [])].flatMap(objectsIn));
    const open = objects.filter((object) => !isSecretObject(object) && object.kind !== 'CustomResourceDefinition');
    secrets.addObject(asSecret(passwordsInTheOpen(open)));
    const namesIn = (object: JsonObject): string[] =>
      isSecretObject(object)
        ? [textAt(object, 'metadata', 'name') ?? '']
        : secretsReadBy({ metadata: {}, ...object } as KubeObject).map((key) => key.slice(key.lastIndexOf('/') + 1));
    const given = credentialLikeIn(loaded.map(({ record }) => record.config ?? {}));
    return { history, secrets, usedSecrets: new Set(objects.flatMap(namesIn)), given };
  }
}

import { randomBytes } from 'node:crypto';
import { DavitError, messageOf } from '../../../base/error.ts';
import { type Json, type JsonObject, listAt, textAt, tryParseJson, valueAt } from '../../../base/json.ts';
import { sha256 } from '../../../source/digest.ts';
import type { CallReply, SourceCredentials } from '../../../source/types.ts';
import type { Provision, ProvisionContext, Provisioner } from '../provision.ts';
import { type ClientRequest, type RegistrationField, registrationFields, registrationKey } from './login.ts';
import { serverCredentials } from './platform-secret.ts';

type Fields = Partial<Record<RegistrationField, string | undefined>>;

/** How long a request that has gone out may take. A cancellation waits for it, or its answer would be lost. */
const answerMs = 30_000;
/** RFC 7592 answers these for a client that is gone, and for a token that is no longer good. */
const unknownClient = [401, 403, 404];
/** The issuer's own words may repeat a token, so only the codes of the RFCs are passed on. */
const errorCodes = /^(invalid_(redirect_uri|client_metadata|software_statement|token|request)|insufficient_scope)$/;

/** A client at an issuer, by RFC 7591 and RFC 7592. */
class Registration {
  readonly #client: ClientRequest;
  readonly #context: ProvisionContext;

  constructor({ spec }: Provision<ClientRequest>, context: ProvisionContext) {
    this.#client = spec;
    this.#context = context;
  }

  #stored(field: RegistrationField): string | undefined {
    return this.#context.secrets.get(registrationKey(this.#client.issuer, field));
  }

  #keep(fields: Fields): Promise<void> {
    const entries = Object.entries(fields) as [RegistrationField, string | undefined][];
    const { issuer } = this.#client;
    return this.#context.keep(Object.fromEntries(entries.map(([key, value]) => [registrationKey(issuer, key), value])));
  }

  #forget(): Promise<void> {
    return this.#keep(Object.fromEntries(registrationFields.map((field) => [field, undefined])));
  }

  #credentials(): Promise<SourceCredentials> {
    const { references, platform } = this.#context;
    return serverCredentials(references, platform.oidc?.secretRef, ['token']);
  }

  #failure(what: string, hint?: string): DavitError {
    return new DavitError('oidc-failed', `the issuer ${this.#client.issuer} ${what}`, { hint });
  }

  #refusal(action: string, { status, body }: CallReply): DavitError {
    const code = textAt(tryParseJson(body), 'error') ?? '';
    return this.#failure(
      `refused to ${action}: it answered ${status}${errorCodes.test(code) ? ` (${code})` : ''}`,
      status === 401 || status === 403
        ? "Put an initial access token under `token` in the Secret of the Platform's oidc.secretRef, or set oidc.register: false."
        : undefined,
    );
  }

  /** An address that the issuer gave. A token may follow it, but never out of TLS. */
  #vetted(address: string): string {
    const schemes = this.#client.issuer.startsWith('https:') ? /^https:\/\// : /^https?:\/\//;
    if (schemes.test(address)) return address;
    throw this.#failure('names a registration address that is less secure than its own');
  }

  async #discover(): Promise<Json | undefined> {
    const { issuer } = this.#client;
    const { references, signal } = this.#context;
    const { ca } = await this.#credentials();
    const address = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
    const reply = await references.charts.call(address, { credentials: { ca }, signal });
    const document = tryParseJson(reply.body);
    const named = textAt(document, 'issuer');
    if (named === issuer) return document;
    throw this.#failure(
      named ? `calls itself ${JSON.stringify(named)}` : `has no discovery document: it answered ${reply.status}`,
      "Correct the Platform's oidc.issuer, or set oidc.register: false.",
    );
  }

  #metadata(discovery: Json | undefined, mark: string | undefined): JsonObject {
    const refreshes = listAt(discovery, 'grant_types_supported').includes('refresh_token');
    return {
      client_name: mark ? `${this.#client.name} (${mark})` : this.#client.name,
      redirect_uris: [this.#client.redirectUri],
      response_types: ['code'],
      grant_types: refreshes ? ['authorization_code', 'refresh_token'] : ['authorization_code'],
      token_endpoint_auth_method: 'client_secret_basic',
    };
  }

  /** What to store of an answer. An issuer may replace the secret and the token with each one. */
  #issued(answer: Json | undefined): Fields {
    const names = {
      id: 'client_id',
      secret: 'client_secret',
      uri: 'registration_client_uri',
      token: 'registration_access_token',
    };
    const given = Object.entries(names).map(([field, name]) => [field, textAt(answer, name)]);
    return { ...Object.fromEntries(given.filter(([, value]) => value)), sent: sha256(this.#client.redirectUri) };
  }

  async #manage(method: 'PUT' | 'DELETE', { uri = '', token }: Fields, json?: JsonObject): Promise<CallReply> {
    // Removal must work after the Platform's Secret is gone, and needs at most its authority.
    const { ca } = await this.#credentials().catch((): SourceCredentials => ({}));
    return this.#context.references.charts.call(this.#vetted(uri), {
      credentials: { token, ca },
      write: { method, json },
      signal: AbortSignal.timeout(answerMs),
    });
  }

  #warnOfOrphan(client: string, why: string): void {
    this.#context.warn(`the client ${client} may be left at ${this.#client.issuer}: ${why}. Delete it there`);
  }

  #warnOfLostAnswer(): void {
    const mark = this.#stored('attempt');
    if (mark && !this.#stored('id'))
      this.#warnOfOrphan(`named "${this.#client.name} (${mark})"`, 'a run ended before it could record the answer');
  }

  /** Registering is not idempotent, so each try is recorded first, under a mark that its client's name carries. */
  async #register(discovery: Json | undefined, endpoint: string): Promise<void> {
    const credentials = await this.#credentials();
    this.#warnOfLostAnswer();
    const attempt = randomBytes(4).toString('hex');
    await this.#keep({ attempt, id: undefined, secret: undefined, uri: undefined, token: undefined });
    const reply = await this.#context.references.charts.call(this.#vetted(endpoint), {
      credentials,
      write: { method: 'POST', json: this.#metadata(discovery, attempt), once: true },
      signal: AbortSignal.timeout(answerMs),
    });
    if (reply.status >= 300) {
      if (reply.status < 500) await this.#keep({ attempt: undefined });
      throw this.#refusal('register the client', reply);
    }
    const answer = tryParseJson(reply.body);
    const issued = this.#issued(answer);
    try {
      if (!issued.id || !issued.secret) throw this.#failure('answered without a client id and secret');
      await this.#keep(issued);
    } catch (error) {
      // The mark stays if this fails too, and tells the next run.
      const removal = await this.#manage('DELETE', issued).catch(() => undefined);
      if (removal && removal.status < 300) await this.#forget().catch(() => {});
      throw error;
    }
    if (valueAt(answer, 'client_secret_expires_at'))
      this.#context.warn(`${this.#client.issuer} lets the client's secret expire, and Davit does not renew it`);
  }

  /** False if the issuer no longer lets Davit manage the client. */
  async #update(discovery: Json | undefined): Promise<boolean> {
    const [id = '', secret = '', uri, token] = (['id', 'secret', 'uri', 'token'] as const).map((field) =>
      this.#stored(field),
    );
    if (!uri || !token) return false;
    const json = { ...this.#metadata(discovery, this.#stored('attempt')), client_id: id, client_secret: secret };
    const reply = await this.#manage('PUT', { uri, token }, json);
    if (unknownClient.includes(reply.status) || reply.status === 405) return false;
    if (reply.status >= 300) throw this.#refusal("change the client's redirect URI", reply);
    await this.#keep(this.#issued(tryParseJson(reply.body)));
    return true;
  }

  /** A client that is as it should be costs no request: even reading it may replace its token, which a plan cannot keep. */
  async check(): Promise<{ creates: string[]; changes: string[] }> {
    const { issuer, redirectUri } = this.#client;
    if (this.#stored('manual') || (this.#stored('id') && this.#stored('sent') === sha256(redirectUri)))
      return { creates: [], changes: [] };
    const endpoint = textAt(await this.#discover(), 'registration_endpoint');
    if (this.#stored('id')) return { creates: [], changes: [`redirect URI ${redirectUri}`] };
    if (endpoint) this.#vetted(endpoint);
    return { creates: [endpoint ? `client at ${issuer}` : `client to be entered by hand at ${issuer}`], changes: [] };
  }

  async ensure(): Promise<void> {
    const { issuer, redirectUri } = this.#client;
    const discovery = await this.#discover();
    const endpoint = textAt(discovery, 'registration_endpoint');
    const id = this.#stored('id');
    if (id && (await this.#update(discovery))) return;
    if (id && !endpoint) throw this.#failure(`lets Davit neither change the client ${id} nor register another`);
    if (id) this.#warnOfOrphan(id, 'its redirect URI cannot be changed, so a new client replaces it');
    if (endpoint) return this.#register(discovery, endpoint);
    // Recorded, so that the client's secret stays as it is when the issuer starts to offer registration.
    await this.#keep({ manual: sha256(issuer) });
    this.#context.warn(
      `${issuer} offers no client registration: enter the client from the Secret oidc-secret there, with the redirect URI ${redirectUri}`,
    );
  }

  async remove(): Promise<void> {
    const [id, uri, token] = (['id', 'uri', 'token'] as const).map((field) => this.#stored(field));
    this.#warnOfLostAnswer();
    if (id && uri && token) {
      const reply = await this.#manage('DELETE', { uri, token }).catch((cause: unknown) => {
        throw this.#failure(`could not be asked to delete the client ${id}: ${messageOf(cause)}`);
      });
      if (reply.status >= 500 || reply.status === 429) throw this.#refusal(`delete the client ${id}`, reply);
      if (reply.status >= 300) this.#warnOfOrphan(id, `the issuer answered ${reply.status}`);
    } else if (id) this.#warnOfOrphan(id, 'the issuer offers no way to manage it');
    if (registrationFields.some((field) => this.#stored(field))) await this.#forget();
  }
}

export const registrations: Provisioner<ClientRequest> = {
  check: (provision, context) => new Registration(provision, context).check(),
  ensure: (provision, context) => new Registration(provision, context).ensure(),
  undo: (provision, context) => new Registration(provision, context).remove(),
  remove: (provision, context) => new Registration(provision, context).remove().then(() => []),
};

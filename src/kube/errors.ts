import { DavitError } from '../base/error.ts';
import { valueAt } from '../base/json.ts';
import { firstLine } from '../base/text.ts';
import { hintForForbidden } from './refusals.ts';

interface StatusCause {
  reason?: string;
  message?: string;
  field?: string;
}

/** The parts of Kubernetes' `Status` object that say why a request failed. */
export interface FailureStatus {
  code: number;
  reason?: string;
  message: string;
  details?: { name?: string; kind?: string; causes?: StatusCause[]; retryAfterSeconds?: number };
  metadata?: { continue?: string };
}

function hintFor({ code, message }: FailureStatus): string | undefined {
  if (code === 403) return hintForForbidden(message);
  if (code >= 300 && code < 400)
    return "Only a 307 or 308 within the server is followed. Set the kubeconfig's server to the API server's own address.";
  return undefined;
}

/** A request that the API server, or something in front of it, answered with a failure. */
export class ApiError extends DavitError {
  readonly status: number;
  /** Such as `NotFound`, `AlreadyExists`, `Conflict` or `Invalid`. Empty if the server gave none. */
  readonly reason: string;
  readonly causes: StatusCause[];
  /** The server's own words. They may quote the object that was sent. */
  readonly serverMessage: string;
  /** The object that the server blames, which may be the request's namespace or a quota. */
  readonly blamed: { resource?: string; name?: string };
  /** After an expired page token: one that goes on from the same place in a newer snapshot. */
  readonly continueToken: string | undefined;
  /** The least wait before another try that the `Status` asks for. */
  readonly retryAfterMs: number;

  /** `action` completes "cannot …", as in `apply Deployment shop/web`. */
  constructor(action: string, failure: FailureStatus, hint = hintFor(failure)) {
    super('api-error', `cannot ${action}: ${failure.message}`, { hint });
    this.name = 'ApiError';
    this.status = failure.code;
    this.reason = failure.reason ?? '';
    this.causes = failure.details?.causes ?? [];
    this.serverMessage = failure.message;
    this.blamed = { resource: failure.details?.kind, name: failure.details?.name };
    this.continueToken = failure.metadata?.continue;
    this.retryAfterMs = (failure.details?.retryAfterSeconds ?? 0) * 1000;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function isKindNotServed(error: unknown): error is DavitError {
  return error instanceof DavitError && error.code === 'kind-not-served';
}

/** Reads a failed reply, whether it holds a `Status` or a gateway's own text. */
export function failureOf(code: number, body: string): FailureStatus {
  try {
    const status = JSON.parse(body) as FailureStatus;
    if (valueAt(status, 'kind') === 'Status' && typeof status.message === 'string') return { ...status, code };
  } catch {
    // Not JSON, so it is described below.
  }
  // A gateway's page for these may echo the request's headers, credentials included.
  const mayEcho = code < 404 || /^\s*</.test(body) || /authorization|bearer/i.test(body);
  const line = mayEcho ? '' : firstLine(body.trim()).slice(0, 200);
  return { code, message: line ? `HTTP ${code}: ${line}` : `HTTP ${code}` };
}

const untrustedCertificate = /^(UNABLE_TO_|SELF_SIGNED_|DEPTH_ZERO_|CERT_(SIGNATURE|UNTRUSTED|REJECTED)|INVALID_CA)/;

function hintForConnection(code: string): string {
  if (untrustedCertificate.test(code))
    return "The kubeconfig's certificate authority did not sign the server's certificate. Fetch a fresh kubeconfig, or give the right authority with --kube-ca-file.";
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return 'Use a name that the certificate holds, or give one with tls-server-name or --kube-tls-server-name.';
  if (code === 'CERT_HAS_EXPIRED' || code === 'CERT_NOT_YET_VALID')
    return "Check this machine's clock and the dates of the server's certificate.";
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER') return "That port does not speak TLS. Check the server's address.";
  if (/^ERR_SSL_.*ALERT_.*(CERTIFICATE|UNKNOWN_CA)/.test(code))
    return 'The server refused the client certificate. Log in to the cluster again.';
  if (code.startsWith('ERR_OSSL'))
    return 'The client certificate or its key is damaged, or they do not belong together.';
  return 'Check that the cluster is running and that the context is the one you mean. `davit sandbox up` starts a local one.';
}

/** No reply came, or only part of one. */
export function unreachable(server: string, cause: unknown): DavitError {
  // With several addresses for a name, Node reports an AggregateError that has no message.
  const first = (cause instanceof AggregateError ? cause.errors[0] : cause) as NodeJS.ErrnoException;
  const why = (valueAt(first, 'library') && valueAt(first, 'reason')) || first.message;
  return new DavitError('unreachable', `cannot reach the cluster at ${server}: ${why as string}`, {
    hint: first instanceof DavitError ? first.hint : hintForConnection(first.code ?? ''),
    cause: first,
  });
}

/** Whether a failure to connect comes from the settings, such as a certificate or a proxy's login, and so will stay. */
export function isLasting({ cause }: DavitError): boolean {
  const code = (cause as NodeJS.ErrnoException).code ?? '';
  return cause instanceof DavitError || untrustedCertificate.test(code) || /^(ERR_TLS_CERT|ERR_OSSL|CERT_)/.test(code);
}

import type { FailureStatus } from './errors.ts';

/** What a failed reply says about trying again. */
interface Outlook {
  /** A brief failure is more often lasting than passing, so it is not waited out for long. */
  patience: 'full' | 'brief';
  /** Whether the request may have taken effect all the same. */
  mayHaveLanded: boolean;
}

/** The server sends these as 500, though they judge the request and would be the same next time. */
const verdict =
  /denied the request|failed to create (typed (patch|live) object|manager for existing fields)|request is too large|message larger than max|unable to convert unstructured object|cannot unmarshal|unrecognized type|convert CR to an invalid group|does not contain declared merge key|database space exceeded/;
const storageTrouble = /etcdserver:|rpc error:|resource quota evaluation timed out|storage is \(re\)initializing/;
/** A controller has yet to catch up with a namespace or a quota that was just made. */
const notCaughtUp = /status unknown for quota|serviceaccount "default" not found/;

/** Undefined if trying again would give the same answer. `resource` is the plural that the request was for. */
export function outlookOf(failure: FailureStatus, resource?: string, body = ''): Outlook | undefined {
  const { code, reason, message, details } = failure;
  switch (code) {
    case 403:
      return notCaughtUp.test(message) ? { patience: 'brief', mayHaveLanded: false } : undefined;
    case 409: {
      // Admission lost a race to book the object against a quota. A conflict on the quota itself is the caller's.
      const lostRace = reason === 'Conflict' && details?.kind?.endsWith('resourcequotas') && details.kind !== resource;
      if (lostRace) return { patience: 'full', mayHaveLanded: false };
      // A write that names no version can only have lost a race inside the server.
      const isAskedFor =
        !body || body.includes('resourceVersion') || /precondition/i.test(message) || details?.causes?.length;
      return reason === 'Conflict' && !isAskedFor ? { patience: 'brief', mayHaveLanded: false } : undefined;
    }
    case 408:
    case 429:
      return { patience: 'full', mayHaveLanded: false };
    case 500:
      if (verdict.test(message)) return undefined;
      if (message.includes('failed calling webhook')) return { patience: 'brief', mayHaveLanded: false };
      return {
        patience: storageTrouble.test(message) || reason === 'ServerTimeout' ? 'full' : 'brief',
        mayHaveLanded: true,
      };
    case 502:
    case 503:
    case 504:
      return verdict.test(message) ? undefined : { patience: 'full', mayHaveLanded: true };
    default:
      return undefined;
  }
}

/** Doubles from 50 ms to 5 s. The jitter keeps requests that failed together from returning together. */
export function backoffMs(failures: number): number {
  return Math.min(50 * 2 ** failures, 5000) * (0.5 + Math.random() / 2);
}

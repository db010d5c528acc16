// Credentials that no Secret of the release holds, and that only their name or their source gives away.
import { isObject, type Json, type JsonObject, textAt } from '../../base/json.ts';
import type { KubeObject } from '../../kube/types.ts';
import { maskText } from '../../release/mask-text.ts';
import { isSecretKey, leaves, looksLikeCredential, passwordsIn } from '../../release/secret-values.ts';

/** As something that `SecretValues.addObject` learns from. */
export function asSecret(credentials: readonly string[]): object {
  return { apiVersion: 'v1', kind: 'Secret', stringData: { credentials } };
}

/** Hides by its key a password that is too short to be searched for, or that is the same as a name. */
export function blankSecretKeys(value: Json, key = ''): Json {
  if (Array.isArray(value)) return value.map((item) => blankSecretKeys(item, key));
  if (isObject(value)) {
    const labelOf = (field: string): string => (field === 'value' ? (textAt(value, 'name') ?? field) : field);
    return Object.fromEntries(
      Object.entries(value).map(([field, item]) => [field, blankSecretKeys(item, labelOf(field))]),
    );
  }
  return isSecretKey(key) && value !== null && value !== '' && typeof value !== 'boolean' ? maskText : value;
}

/** As in `DB_PASSWORD`, and not in `TOKEN_URL` or `secretProviderClass`. */
const passwordKey = /(passw(or)?d|passphrase|[-_.]pass|pwd|(api|access|private|secret)[-_]?key|[-_.](token|secret))$/i;

/** The passwords that a chart or an edit has written into an object in the open: in `env`, a file, a flag or a URL. */
export function passwordsInTheOpen(value: Json, label = ''): string[] {
  return [...leaves(value, label)].flatMap(([key, text]) => {
    const isNamed = isSecretKey(key) && (passwordKey.test(key) || looksLikeCredential(text));
    if (isNamed && !/^[/${]|\s|^(en|dis)abled$/.test(text)) return text;
    return /[:=]/.test(text) ? passwordsIn(text).filter(looksLikeCredential) : [];
  });
}

/** Those of the values that could be a credential. */
export function credentialLikeIn(values: readonly JsonObject[]): Set<string> {
  return new Set([...leaves(values)].map(([, text]) => text).filter(looksLikeCredential));
}

/**
 * Another's Secret also holds users, hosts and words, and hiding those would blot out the page. Flux does not record
 * which values it took from a Secret, so one of the `given` that stands in its text counts too.
 */
export function credentialsIn(secret: KubeObject, given: ReadonlySet<string>): string[] {
  return Object.entries(isObject(secret.data) ? secret.data : {}).flatMap(([key, encoded]) => {
    const content = Buffer.from(encoded as string, 'base64').toString();
    if (isSecretKey(key) || key.endsWith('.key') || looksLikeCredential(content.trim())) return content;
    return [...passwordsIn(content), ...[...given].filter((value) => content.includes(value))];
  });
}

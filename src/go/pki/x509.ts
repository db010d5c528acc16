import type { KeyObject, X509Certificate } from 'node:crypto';
import { spend } from '../budget.ts';
import { isAscii } from '../bytes.ts';
import { nodeCrypto } from '../crypto.ts';
import { childrenAt, der, derInteger, oid, pem, readDer, sequence, TAG } from './der.ts';
import { publicKeyBits, publicKeyInfo } from './private-key.ts';

interface CertificateRequest {
  commonName: string;
  addresses: number[][];
  dnsNames: string[];
  notBefore: Date;
  notAfter: Date;
  isAuthority: boolean;
  key: KeyObject;
}

interface Issuer {
  certificate: X509Certificate;
  key: KeyObject;
}

const OID = {
  commonName: '2.5.4.3',
  subjectKeyId: '2.5.29.14',
  keyUsage: '2.5.29.15',
  subjectAltName: '2.5.29.17',
  basicConstraints: '2.5.29.19',
  authorityKeyId: '2.5.29.35',
  extendedKeyUsage: '2.5.29.37',
  serverAuth: '1.3.6.1.5.5.7.3.1',
  clientAuth: '1.3.6.1.5.5.7.3.2',
} as const;

const CONTEXT_TAG = { version: 0xa0, extensions: 0xa3, keyId: 0x80, dnsName: 0x82, address: 0x87 } as const;

export function decodeCertificate(text: string): X509Certificate {
  spend(10_000);
  try {
    return new (nodeCrypto().X509Certificate)(text);
  } catch {
    throw new Error('the certificate cannot be read');
  }
}

/** A PEM certificate with the fields and extensions that Sprig's have. Without an issuer it signs itself. */
export function createCertificate(request: CertificateRequest, issuer?: Issuer): string {
  spend(20_000);
  if (issuer && !issuer.certificate.checkPrivateKey(issuer.key))
    throw new Error("the authority's key does not match its certificate");
  if (request.key.asymmetricKeyType === 'dsa') throw new Error('a certificate cannot have a DSA key');
  const signingKey = issuer?.key ?? request.key;
  const { algorithm, hash } = signatureScheme(signingKey);
  const subject = distinguishedName(request.commonName);
  const authority = issuer ? identityOf(issuer.certificate) : { subject, keyId: undefined };
  const body = sequence(
    der(CONTEXT_TAG.version, derInteger(2n)),
    derInteger(BigInt(`0x${nodeCrypto().randomBytes(16).toString('hex')}`)),
    algorithm,
    authority.subject,
    sequence(encodeTime(request.notBefore), encodeTime(request.notAfter)),
    subject,
    publicKeyInfo(request.key),
    der(CONTEXT_TAG.extensions, extensionsOf(request, authority.subject.equals(subject) ? undefined : authority.keyId)),
  );
  return pem(
    'CERTIFICATE',
    sequence(body, algorithm, der(TAG.bits, Buffer.of(0), nodeCrypto().sign(hash, body, signingKey))),
  );
}

const CURVE_SCHEMES: Readonly<Record<string, [arc: number, hash: string]>> = {
  secp384r1: [3, 'sha384'],
  secp521r1: [4, 'sha512'],
};

function signatureScheme(key: KeyObject): { algorithm: Buffer; hash: string | null } {
  switch (key.asymmetricKeyType) {
    case 'rsa':
      return { algorithm: sequence(oid('1.2.840.113549.1.1.11'), der(TAG.null)), hash: 'sha256' };
    case 'ec': {
      const [arc, hash] = CURVE_SCHEMES[key.asymmetricKeyDetails?.namedCurve ?? ''] ?? [2, 'sha256'];
      return { algorithm: sequence(oid(`1.2.840.10045.4.3.${arc}`)), hash };
    }
    case 'ed25519':
      return { algorithm: sequence(oid('1.3.101.112')), hash: null };
    default:
      throw new Error('only RSA, ECDSA and Ed25519 keys can sign a certificate');
  }
}

function distinguishedName(commonName: string): Buffer {
  if (commonName === '') return sequence();
  const tag = /^[A-Za-z0-9 '()+,./:=?-]*$/.test(commonName) ? TAG.printable : TAG.utf8;
  return sequence(der(TAG.set, sequence(oid(OID.commonName), der(tag, Buffer.from(commonName)))));
}

function encodeTime(date: Date): Buffer {
  const digits = `${date.toISOString().slice(0, 19).replace(/\D/g, '')}Z`;
  const year = date.getUTCFullYear();
  const short = year >= 1950 && year < 2050;
  return der(short ? TAG.utcTime : TAG.generalizedTime, Buffer.from(digits.slice(short ? 2 : 0)));
}

function identityOf({ raw }: X509Certificate): { subject: Buffer; keyId: Buffer | undefined } {
  const fields = childrenAt(raw, 0, 0).filter(({ tag }) => tag !== CONTEXT_TAG.version);
  const extensions = fields.find(({ tag }) => tag === CONTEXT_TAG.extensions);
  const keyId = (extensions ? childrenAt(extensions.content, 0) : []).find(({ content }) =>
    readDer(content)[0]?.encoded.equals(oid(OID.subjectKeyId)),
  );
  return { subject: fields[4]?.encoded ?? sequence(), keyId: keyId && childrenAt(keyId.content, -1)[0]?.content };
}

function extensionsOf(request: CertificateRequest, authorityKeyId: Buffer | undefined): Buffer {
  const { isAuthority, dnsNames, addresses } = request;
  if (!dnsNames.every(isAscii)) throw new Error('a DNS name in a certificate must be ASCII');
  const yes = der(TAG.boolean, Buffer.of(0xff));
  const extension = (id: string, critical: boolean, value: Buffer): Buffer =>
    sequence(oid(id), ...(critical ? [yes] : []), der(TAG.octets, value));
  // Digital signature and key encipherment, and for an authority certificate signing; the first byte counts unused bits.
  const usage = isAuthority ? Buffer.of(2, 0xa4) : Buffer.of(5, 0xa0);
  const extensions = [
    extension(OID.keyUsage, true, der(TAG.bits, usage)),
    extension(OID.extendedKeyUsage, false, sequence(oid(OID.serverAuth), oid(OID.clientAuth))),
    extension(OID.basicConstraints, true, isAuthority ? sequence(yes) : sequence()),
  ];
  if (isAuthority) {
    const keyId = nodeCrypto().createHash('sha256').update(publicKeyBits(request.key)).digest().subarray(0, 20);
    extensions.push(extension(OID.subjectKeyId, false, der(TAG.octets, keyId)));
  }
  if (authorityKeyId)
    extensions.push(extension(OID.authorityKeyId, false, sequence(der(CONTEXT_TAG.keyId, authorityKeyId))));
  const names = [
    ...dnsNames.map((name) => der(CONTEXT_TAG.dnsName, Buffer.from(name))),
    ...addresses.map((address) => der(CONTEXT_TAG.address, Buffer.from(withoutIpv4Prefix(address)))),
  ];
  if (names.length > 0)
    extensions.push(extension(OID.subjectAltName, request.commonName === '', sequence(Buffer.concat(names))));
  return sequence(...extensions);
}

function withoutIpv4Prefix(address: number[]): number[] {
  return address.slice(0, 12).join() === '0,0,0,0,0,0,0,0,0,0,255,255' ? address.slice(12) : address;
}

import type { KeyObject } from 'node:crypto';
import { spend } from '../../go/budget.ts';
import { fromBytes } from '../../go/bytes.ts';
import { fn, type FunctionTable } from '../../go/function.ts';
import { parseIp } from '../../go/ip.ts';
import { decodeKey, encodeKey, generateKey, generateRsaKey } from '../../go/pki/private-key.ts';
import { createCertificate, decodeCertificate } from '../../go/pki/x509.ts';
import { HOUR, MILLISECOND } from '../../go/time/duration.ts';
import { Struct, type StructType, type Value } from '../../go/value.ts';
import { requireBase64 } from './crypto.ts';

const CERTIFICATE: StructType = { name: 'sprig.certificate', fields: [{ name: 'Cert' }, { name: 'Key' }] };

interface Order {
  name: string;
  days: number;
  addresses?: Value[];
  dnsNames?: Value[];
  isAuthority?: boolean;
  /** Default: it signs itself. */
  signer?: Struct;
  /** Default: a new RSA key. */
  key?: KeyObject;
}

function readAddress(value: Value, index: number): number[] {
  const address = typeof value === 'string' ? parseIp(value) : undefined;
  if (!address) throw new Error(`item ${index + 1} of the IP addresses is not one`);
  return address;
}

function readDnsName(value: Value, index: number): string {
  if (typeof value !== 'string') throw new Error(`item ${index + 1} of the DNS names is not a string`);
  spend(value.length);
  return value;
}

function issue({ name, days, addresses = [], dnsNames = [], isAuthority = false, signer, key: given }: Order): Struct {
  spend(50 * (addresses.length + dnsNames.length));
  const names = { addresses: addresses.map(readAddress), dnsNames: dnsNames.map(readDnsName) };
  const issuer = signer && {
    certificate: decodeCertificate(signer.fields.Cert as string),
    key: decodeKey(signer.fields.Key as string),
  };
  const key = given ?? generateRsaKey(2048);
  const notBefore = new Date();
  // Go's durations wrap around after 292 years.
  const lifetime = BigInt.asIntN(64, BigInt(days) * 24n * HOUR);
  const notAfter = new Date(notBefore.getTime() + Number(lifetime / MILLISECOND));
  const Cert = createCertificate({ commonName: name, ...names, notBefore, notAfter, isAuthority, key }, issuer);
  return new Struct(CERTIFICATE, { Cert, Key: encodeKey(key) });
}

const SUBJECT = ['string', 'list', 'list', 'int'] as const;

export const certificateFunctions: FunctionTable = {
  genPrivateKey: fn(['string'], (kind) => {
    const key = generateKey(kind);
    return key ? encodeKey(key) : `Unknown type ${kind}`;
  }),
  genCA: fn(['string', 'int'], (name, days) => issue({ name, days, isAuthority: true })),
  genCAWithKey: fn(['string', 'int', 'string'], (name, days, key) =>
    issue({ name, days, isAuthority: true, key: decodeKey(key) }),
  ),
  genSelfSignedCert: fn(SUBJECT, (name, addresses, dnsNames, days) => issue({ name, addresses, dnsNames, days })),
  genSelfSignedCertWithKey: fn([...SUBJECT, 'string'], (name, addresses, dnsNames, days, key) =>
    issue({ name, addresses, dnsNames, days, key: decodeKey(key) }),
  ),
  genSignedCert: fn([...SUBJECT, 'sprig.certificate'], (name, addresses, dnsNames, days, signer) =>
    issue({ name, addresses, dnsNames, days, signer }),
  ),
  genSignedCertWithKey: fn(
    [...SUBJECT, 'sprig.certificate', 'string'],
    (name, addresses, dnsNames, days, signer, key) =>
      issue({ name, addresses, dnsNames, days, signer, key: decodeKey(key) }),
  ),
  buildCustomCert: fn(['string', 'string'], (encodedCertificate, encodedKey) => {
    const Cert = fromBytes(requireBase64(encodedCertificate, 'the certificate'));
    const Key = fromBytes(requireBase64(encodedKey, 'the private key'));
    decodeCertificate(Cert);
    decodeKey(Key);
    return new Struct(CERTIFICATE, { Cert, Key });
  }),
};

import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { compareSync } from 'bcryptjs';
import { expect, test } from 'vitest';
import { helmEvaluate } from '../../../test/support/helm-oracle.ts';
import { davitResult } from '../../../test/support/template-oracle.ts';
import { childrenAt } from '../../go/pki/der.ts';

function render(template) {
  const { text, error } = davitResult(template);
  if (error) throw new Error(error);
  return text;
}

const literal = ({ privateKey }) => `\`${privateKey.export({ format: 'pem', type: 'pkcs8' })}\``;

/** All of a certificate but its serial number, start time and signature. */
function steadyParts(pem) {
  const certificate = new X509Certificate(pem);
  const fields = childrenAt(certificate.raw, 0, 0).filter((_, index) => index !== 1 && index !== 4);
  const days = Math.round((Date.parse(certificate.validTo) - Date.parse(certificate.validFrom)) / 86_400_000);
  return [...fields.map(({ encoded }) => encoded.toString('hex')), days];
}

test('certificates for given keys have the very fields that Helm writes', async () => {
  const rsa = literal(generateKeyPairSync('rsa', { modulusLength: 2048 }));
  const ec = literal(generateKeyPairSync('ec', { namedCurve: 'P-384' }));
  const ed = literal(generateKeyPairSync('ed25519'));
  const names = '(list "10.0.0.1" "::1" "::ffff:1.2.3.4" "fe80::1:2") (list "a.example" "*.b.example")';
  const templates = [
    `genCAWithKey "my ca" 365 ${rsa}`,
    `genCAWithKey "é_*" 36500 ${ec}`,
    `genSelfSignedCertWithKey "" ${names} 1 ${ed}`,
    `genSignedCertWithKey "leaf" ${names} 30 (genCAWithKey "ca" 1 ${rsa}) ${ec}`,
    `genSignedCertWithKey "ca" nil nil 30 (genCAWithKey "ca" 1 ${ec}) ${rsa}`,
  ].map((call) => `{{ $c := ${call} }}{{ $c.Cert }}|{{ $c.Key }}`);
  const { results, error } = await helmEvaluate(templates);
  const comparable = (text) => [steadyParts(text.split('|')[0]), text.split('|')[1]];
  expect(error).toBeUndefined();
  expect(templates.map(render).map(comparable)).toEqual(results.map(String).map(comparable));
});

test('a generated chain verifies, and Helm can sign with our authority', async () => {
  const [caCert, caKey, cert, key] = render(
    `{{ $ca := genCA "ca" 2 }}{{ $c := genSignedCert "web" nil (list "web.shop") 1 $ca }}
     {{- list $ca.Cert $ca.Key $c.Cert $c.Key | join "|" }}`,
  ).split('|');
  const [authority, leaf] = [new X509Certificate(caCert), new X509Certificate(cert)];
  expect(leaf.checkIssued(authority) && leaf.verify(authority.publicKey)).toBe(true);
  expect(leaf.checkHost('web.shop')).toBe('web.shop');
  expect(leaf.checkPrivateKey(createPrivateKey(key))).toBe(true);
  expect(leaf.publicKey.asymmetricKeyDetails).toEqual({ modulusLength: 2048, publicExponent: 65_537n });

  const ca = `(buildCustomCert "${btoa(caCert)}" "${btoa(caKey)}")`;
  const { results } = await helmEvaluate([`{{ (genSignedCertWithKey "x" nil nil 1 ${ca} \`${key}\`).Cert }}`]);
  expect(new X509Certificate(results[0]).verify(authority.publicKey)).toBe(true);

  const mismatched = `(buildCustomCert "${btoa(caCert)}" "${btoa(key)}")`;
  expect(() => render(`{{ genSignedCert "x" nil nil 1 ${mismatched} }}`)).toThrow('does not match');
});

test.each([
  ['ecdsa', 'EC PRIVATE KEY', 'ec'],
  ['ed25519', 'PRIVATE KEY', 'ed25519'],
  ['dsa', 'DSA PRIVATE KEY', 'dsa'],
])('genPrivateKey %s writes a %s', (kind, label, type) => {
  const key = render(`{{ genPrivateKey "${kind}" }}`);
  expect(key.startsWith(`-----BEGIN ${label}-----\n`)).toBe(true);
  expect(createPrivateKey(key).asymmetricKeyType).toBe(type);
});

test("htpasswd writes a hash with Go's label and cost", () => {
  const [user, hash] = render('{{ htpasswd "ann" "pässword" }}').split(':');
  expect([user, hash.slice(0, 7), compareSync('pässword', hash)]).toEqual(['ann', '$2a$10$', true]);
});

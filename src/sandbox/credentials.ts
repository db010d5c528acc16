import { generateKeyPair, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import type { SandboxFolder } from './folder.ts';

export interface Access {
  server: string;
  certificate: string;
  token: string;
}

const day = 86_400_000;

async function selfSignedPair(addresses: string[]): Promise<{ key: string; certificate: string }> {
  const [{ default: forge }, { publicKey, privateKey }] = await Promise.all([
    import('node-forge'),
    promisify(generateKeyPair)('rsa', {
      modulusLength: 2048,
      publicKeyEncoding: { type: 'spki', format: 'pem' },
      privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
    }),
  ]);
  const certificate = forge.pki.createCertificate();
  const name = [{ name: 'commonName', value: 'davit-sandbox' }];
  certificate.publicKey = forge.pki.publicKeyFromPem(publicKey);
  certificate.serialNumber = `01${randomBytes(15).toString('hex')}`;
  certificate.validity.notBefore = new Date(Date.now() - day);
  certificate.validity.notAfter = new Date(Date.now() + 3650 * day);
  certificate.setSubject(name);
  certificate.setIssuer(name);
  certificate.setExtensions([
    { name: 'basicConstraints', cA: true },
    { name: 'keyUsage', keyCertSign: true, digitalSignature: true, keyEncipherment: true },
    { name: 'extKeyUsage', serverAuth: true, clientAuth: true },
    {
      name: 'subjectAltName',
      altNames: [
        ...['localhost', 'kubernetes.default.svc'].map((value) => ({ type: 2, value })),
        ...['127.0.0.1', ...addresses].map((ip) => ({ type: 7, ip })),
      ],
    },
  ]);
  certificate.sign(forge.pki.privateKeyFromPem(privateKey), forge.md.sha256.create());
  return { key: privateKey, certificate: forge.pki.certificateToPem(certificate) };
}

/**
 * Writes the administrator's token and one key pair, unless they exist. The pair is the authority, both ends of every
 * TLS connection between the programs, and the signer of service-account tokens.
 */
export async function ensureCredentials(folder: SandboxFolder, addresses: string[]): Promise<void> {
  if (existsSync(folder.tokens)) return;
  const { key, certificate } = await selfSignedPair(addresses);
  writeFileSync(folder.key, key, { mode: 0o600 });
  writeFileSync(folder.certificate, certificate);
  writeFileSync(folder.tokens, `${randomBytes(24).toString('hex')},admin,admin,system:masters\n`, { mode: 0o600 });
}

export function adminAccess(folder: SandboxFolder, port: number): Access {
  return {
    server: `https://127.0.0.1:${port}`,
    certificate: readFileSync(folder.certificate, 'utf8'),
    token: readFileSync(folder.tokens, 'utf8').split(',')[0] as string,
  };
}

/** Self-contained, and in JSON, which every reader of kubeconfigs takes. */
export function kubeconfigText({ server, certificate, token }: Access): string {
  const name = 'davit-sandbox';
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': btoa(certificate) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
  return `${JSON.stringify(config, undefined, 2)}\n`;
}

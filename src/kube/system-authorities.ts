import { existsSync } from 'node:fs';
import { rootCertificates } from 'node:tls';
import type { Environment } from '../base/directories.ts';
import { readSetting } from './kubeconfig.ts';

const systemBundles = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** Helm and kubectl trust what the operating system trusts, a company's own authority included. Node alone would not. */
export function readSystemAuthorities({ SSL_CERT_FILE: chosen, NODE_EXTRA_CA_CERTS: extra }: Environment): string {
  const read = (file: string | undefined): string | undefined =>
    file && existsSync(file) ? readSetting(file, 'CA bundle') : undefined;
  const bundle = chosen || systemBundles.find((file) => existsSync(file));
  return `${read(bundle) ?? rootCertificates.join('\n')}\n${(extra !== bundle && read(extra)) || ''}`;
}

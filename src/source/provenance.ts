import { DavitError, messageOf } from '../base/error.ts';
import { isObject, valueAt } from '../base/json.ts';
import { readYaml } from '../go/yaml/read.ts';
import { sha256 } from './digest.ts';

/** A chart archive as it was published. */
export interface ChartPackage {
  archive: Buffer;
  /** The name that its provenance must list; absent when a digest alone chose the archive. */
  fileName?: string;
  /** The `.prov` file, if it was asked for and exists. */
  provenance?: Buffer;
}

async function signedText(provenance: Buffer, keyring: Buffer): Promise<string> {
  const openpgp = await import('openpgp');
  const armored = keyring.toString('latin1').match(/-----BEGIN PGP [^]*?-----END PGP [^-]*-----/g);
  const reads = armored?.map((armoredKeys) => openpgp.readKeys({ armoredKeys })) ?? [
    openpgp.readKeys({ binaryKeys: keyring }),
  ];
  const keys = await Promise.all(reads).catch((cause: unknown) => {
    throw new DavitError('invalid-keyring', 'the keyring holds no OpenPGP keys', {
      hint: 'Write one with "gpg --export > pubring.gpg": GnuPG\'s own pubring.kbx has another format.',
      cause,
    });
  });
  const message = await openpgp.readCleartextMessage({ cleartextMessage: provenance.toString() });
  return (await openpgp.verify({ message, verificationKeys: keys.flat(), expectSigned: true })).data;
}

/** Throws unless a key of the keyring signed this very archive, under this name. */
export async function verifyProvenance(published: ChartPackage, keyring: Buffer, chart: string): Promise<void> {
  const { archive, fileName, provenance } = published;
  const refuse = (reason: string, cause?: unknown): DavitError =>
    new DavitError('provenance-failed', `cannot verify ${chart}: ${reason}`, { cause });
  if (!provenance) throw refuse('it has no provenance file');
  const text = await signedText(provenance, keyring).catch((error: unknown) => {
    throw error instanceof DavitError ? error : refuse(messageOf(error), error);
  });
  const files = valueAt(readYaml(text.split(/\r?\n\.\.\.\r?\n/)[1] ?? ''), 'files');
  const sums = Object.entries(isObject(files) ? files : {}).filter(([name]) => name === (fileName ?? name));
  if (sums.length === 0) throw refuse(`its provenance is not for ${fileName ?? 'any file'}`);
  const actual = `sha256:${sha256(archive)}`;
  if (!sums.some(([, sum]) => sum === actual)) throw refuse('the archive is not the one that was signed');
}

import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { create } from 'tar';
import { goArchitecture } from '../../../src/sandbox/programs/catalogue.ts';

export interface Image {
  name: string;
  /** From a path in the image to the local file or folder that is copied there. */
  files: Record<string, string>;
  /** From a path in the image to the target of a symbolic link. */
  links?: Record<string, string>;
  /** The OCI image configuration: `Entrypoint`, `Cmd`, `User` and so on. */
  config: object;
}

/** Pods find these on the node, so they must not use `imagePullPolicy: Always`. */
export const imageNames = {
  pause: 'localhost/pause:1',
  busybox: 'localhost/busybox:1',
  davit: 'localhost/davit:1',
};

const searchPath = 'PATH=/usr/local/bin:/usr/bin:/bin';

/** Debian's busybox-static. */
export const busybox = '/bin/busybox';

/** A program's shared libraries and its loader, each at the path that it has on this machine. */
function librariesOf(program: string): Record<string, string> {
  const paths = execFileSync('ldd', [program], { encoding: 'utf8' }).match(/\/\S+(?= \(0x)/g) ?? [];
  return Object.fromEntries(paths.map((path) => [path, path]));
}

export function pauseImage(): Image {
  return { name: imageNames.pause, files: { '/bin/sleep': busybox }, config: { Entrypoint: ['sleep', '2147483647'] } };
}

/** A shell and the usual commands. By default it serves /www on port 8080. */
export function busyboxImage(): Image {
  const commands = execFileSync(busybox, ['--list'], { encoding: 'utf8' }).trim().split('\n');
  return {
    name: imageNames.busybox,
    files: { '/usr/bin/busybox': busybox },
    links: Object.fromEntries(commands.map((name) => [`/bin/${name}`, '/usr/bin/busybox'])),
    config: { Cmd: ['httpd', '-f', '-p', '8080', '-h', '/www'] },
  };
}

/** The Dockerfile's layout and settings, with this machine's Node.js and without git. */
export function davitImage(): Image {
  const root = resolve(import.meta.dirname, '../../..');
  const locked: Record<string, { dev?: boolean }> = JSON.parse(
    readFileSync(join(root, 'package-lock.json'), 'utf8'),
  ).packages;
  const packages = Object.keys(locked).filter((path) => path && !locked[path]?.dev && existsSync(join(root, path)));
  const own = ['dist', 'deploy', 'package.json', ...packages].map((path) => [`/opt/davit/${path}`, join(root, path)]);
  return {
    name: imageNames.davit,
    files: {
      '/usr/local/bin/node': process.execPath,
      '/usr/bin/env': busybox,
      ...librariesOf(process.execPath),
      ...Object.fromEntries(own),
    },
    links: { '/usr/local/bin/davit': '/opt/davit/dist/davit.cjs' },
    config: {
      Entrypoint: ['davit'],
      Cmd: ['controller'],
      User: '65532:65532',
      WorkingDir: '/opt/helm',
      Env: [searchPath, 'HOME=/tmp'],
    },
  };
}

function pack(folder: string, file: string): void {
  create({ cwd: folder, file, sync: true, portable: true, noMtime: true }, ['.']);
}

function layerOf({ files, links = {} }: Image, scratch: string): Buffer {
  const root = join(scratch, 'root');
  for (const [path, source] of Object.entries(files))
    cpSync(source, join(root, path), { recursive: true, dereference: true });
  for (const [path, target] of Object.entries(links)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    symlinkSync(target, join(root, path));
  }
  // The checkout may have been made under a umask that would shut the image's user out.
  execFileSync('chmod', ['-R', 'a+rX', root]);
  pack(root, join(scratch, 'layer.tar'));
  return readFileSync(join(scratch, 'layer.tar'));
}

/** Writes the image as an OCI archive with one uncompressed layer. */
export function writeImage(image: Image, file: string): void {
  const scratch = mkdtempSync(`${file}-`);
  const layout = join(scratch, 'layout');
  mkdirSync(join(layout, 'blobs/sha256'), { recursive: true });
  function store(kind: string, content: Buffer | object) {
    const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
    const hash = createHash('sha256').update(bytes).digest('hex');
    writeFileSync(join(layout, 'blobs/sha256', hash), bytes);
    return { mediaType: `application/vnd.oci.image.${kind}`, digest: `sha256:${hash}`, size: bytes.length };
  }

  const layer = store('layer.v1.tar', layerOf(image, scratch));
  const config = store('config.v1+json', {
    os: 'linux',
    architecture: goArchitecture,
    config: { Env: [searchPath], ...image.config },
    rootfs: { type: 'layers', diff_ids: [layer.digest] },
  });
  const manifest = store('manifest.v1+json', { schemaVersion: 2, config, layers: [layer] });
  const manifests = [{ ...manifest, annotations: { 'io.containerd.image.name': image.name } }];
  writeFileSync(join(layout, 'index.json'), JSON.stringify({ schemaVersion: 2, manifests }));
  writeFileSync(join(layout, 'oci-layout'), JSON.stringify({ imageLayoutVersion: '1.0.0' }));
  pack(layout, file);
  rmSync(scratch, { recursive: true });
}

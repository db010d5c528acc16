import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { extract } from 'tar';
import { beforeAll, describe, expect, it } from 'vitest';
import { eventually, kube, kubeconfig, newNamespace, succeed, writeChart, writeFolder } from '../support/cluster.ts';
import { cloneOfWorkingTree, root, type Toolchain, toolchain } from '../support/installed.ts';
import { startProcess } from '../support/process.ts';

const clone = cloneOfWorkingTree();
const url = `git+file://${clone}`;
const unpacked = writeFolder();
const toolchains = { 20: toolchain('20.19.5', 10), 24: toolchain('24.11.0', 11) };
let tarball: string;

// These two functions are in packages that load on demand.
const chart = writeChart({
  'templates/map.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: made}
data: {login: {{ htpasswd "a" "b" | quote }}, authority: {{ (genCA "ca" 1).Cert | quote }}}
`,
});

const textOf = (...path: string[]): string => readFileSync(join(...path), 'utf8');
const filesIn = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)));

/** What the shipped code and declarations import from other packages. */
function importedModules(): string[] {
  const code = filesIn(unpacked).filter((file) => /^dist\/(?!web\/).*\.(c?js|ts)$/.test(file));
  const imports = /(?:\b(?:require|import|loadPackage)\(|^(?:import .*|\}) from )["']([@\w][\w@/.-]*)["']/gm;
  const names = code.flatMap((file) => Array.from(textOf(unpacked, file).matchAll(imports), ([, name]) => name));
  return [...new Set(names)].filter((name) => !isBuiltin(name));
}

beforeAll(async () => {
  const cwd = writeFolder();
  tarball = join(cwd, (await (await toolchains[20]).npm(['pack', '--silent', url], { cwd })).trim());
  await extract({ file: tarball, cwd: unpacked, strip: 1 });
});

describe('the tarball', () => {
  it('holds what runs, and nothing else', () => {
    const shipped =
      /^(LICENSE|README.md|package.json|deploy\/.*|schemas\/\w+\.json|dist\/([\w-]+\.cjs|index.js|library\/.*\.js|types\/.*\.d\.ts|web\/.*|THIRD-PARTY-LICENSES.txt))$/;
    const files = filesIn(unpacked);
    expect(
      files.filter((file) => !shipped.test(file) || /\.test\.|\.map$|types\/(cli|go|template)\//.test(file)),
    ).toEqual([]);
    expect(files).toEqual(expect.arrayContaining(['LICENSE', 'schemas/davit.json', 'deploy/crds/davit.yaml']));
  });

  it('depends on just the packages that it imports', () => {
    const packages = new Set(importedModules().map((name) => /^(@[^/]+\/)?[^/]+/.exec(name)?.[0]));
    expect(new Set(Object.keys(JSON.parse(textOf(unpacked, 'package.json')).dependencies))).toEqual(packages);
  });

  it('keeps the licences of the code that it bundles, and bundles none under the GPL', () => {
    const licences = textOf(unpacked, 'dist/THIRD-PARTY-LICENSES.txt');
    for (const name of ['commander', 'preact', 'zod']) {
      expect(licences).toContain(`== ${name} `);
      expect(licences).toContain(textOf(root, 'node_modules', name, 'LICENSE').trim());
    }
    expect(licences).not.toMatch(/^== .*GPL/m);
  });
});

it("the Dockerfile's build stage makes the same programs from what it copies", async () => {
  const stage = writeFolder();
  const allowed = textOf(clone, '.dockerignore').match(/(?<=^!).*/gm);
  for (const [, line = ''] of textOf(clone, 'Dockerfile').matchAll(/^COPY (?!--from)(.*)/gm)) {
    const [target = '', ...sources] = line.split(' ').reverse();
    for (const source of sources) {
      expect(allowed).toContain(source);
      const place = target.endsWith('/') ? join(target, source.replace(/.*\//, '')) : target;
      cpSync(join(clone, source), join(stage, place), { recursive: true });
    }
  }
  symlinkSync(join(root, 'node_modules'), join(stage, 'node_modules'));
  await (await toolchains[24]).npm(['run', 'build'], { cwd: stage });
  // The name of a chunk depends on where the packages lie.
  const programs = (folder: string) => filesIn(folder).filter((file) => /^(dist|deploy)\/(?!types|library)/.test(file));
  expect(programs(stage).sort()).toEqual(programs(unpacked).sort());
});

/** Each installs Davit, and gives the folder of a project that can import it, and its command. */
const ways = {
  async 'globally, from the tarball'({ npm }: Toolchain) {
    const prefix = writeFolder();
    await npm(['install', '--global', '--prefix', prefix, tarball], { cwd: prefix });
    return { project: join(prefix, 'lib'), command: join(prefix, 'bin/davit') };
  },
  async 'in a project, from a git URL'({ npm }: Toolchain) {
    const project = writeFolder({ 'package.json': '{}' });
    await npm(['install', url], { cwd: project });
    return { project, command: join(project, 'node_modules/.bin/davit') };
  },
};

describe.concurrent.each([20, 24] as const)('on Node %i', (major) => {
  it.for(Object.entries(ways))(
    'installed %s, it deploys, serves the dashboard and imports',
    async ([, install], { onTestFinished }) => {
      const tools = await toolchains[major];
      const [{ project, command }, namespace] = await Promise.all([install(tools), newNamespace('installed')]);
      const modules = join(project, 'node_modules');
      // Root may write anywhere, so the times of the files show that nothing was written.
      const stamps = () => filesIn(modules).map((file) => `${file} ${statSync(join(modules, file)).mtimeMs}`);
      const before = stamps();
      execFileSync('chmod', ['-R', 'a-w', modules]);
      onTestFinished(() => void execFileSync('chmod', ['-R', 'u+w', modules]));
      // Nor can anything be written to this home.
      const env = { PATH: tools.PATH, HOME: '/dev/null', KUBECONFIG: kubeconfig };
      const start = (file: string, ...args: string[]) => startProcess(file, args, { env, cwd: project });
      const run = (file: string, ...args: string[]) => succeed(start(file, ...args).result);

      expect(JSON.parse(await run(command, 'version', '-o', 'json')).node).toMatch(new RegExp(`^${major}\\.`));
      await run(command, 'install', 'web', chart, '-n', namespace, '--wait');
      expect((await kube.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'made' }))?.data).toEqual({
        login: expect.stringMatching(/^a:\$2a\$/),
        authority: expect.stringContaining('BEGIN CERTIFICATE'),
      });

      const ui = start(command, 'ui', '-n', namespace);
      onTestFinished(() => void ui.child.kill('SIGKILL'));
      const address = await eventually(() => new URL(ui.output.stdout));
      const assets = (await (await fetch(address)).text()).match(/(?<=(src|href)=")[^"]+/g) ?? [];
      expect(assets.length).toBeGreaterThan(0);
      for (const asset of assets) expect((await fetch(new URL(asset, address))).status, asset).toBe(200);
      const headers = { authorization: `Bearer ${address.hash.replace('#token=', '')}` };
      const release = await fetch(new URL(`/api/release?namespace=${namespace}&name=web`, address), { headers });
      expect([release.status, await release.text()]).toEqual([200, expect.stringContaining('deployed')]);
      ui.child.kill('SIGTERM');
      expect((await ui.result).code).toBe(0);

      const program = join(project, 'program/deploy.mts');
      mkdirSync(dirname(program));
      cpSync(join(root, 'examples/library/deploy.ts'), program);
      cpSync(join(root, 'examples/library/chart'), join(dirname(program), 'chart'), { recursive: true });
      const types = ['--types', 'node', '--typeRoots', join(root, 'node_modules/@types')];
      await run(
        join(root, 'node_modules/.bin/tsc'),
        program,
        '--ignoreConfig',
        '--strict',
        '--module',
        'nodenext',
        ...types,
      );
      expect(await run('node', program.replace(/ts$/, 'js'), namespace)).toContain('hello succeeded installed');

      // The command loads each driver with `require`, and the library none until it needs one.
      const loadAll = `const load = require('node:module').createRequire(require.resolve('davit/package.json'));
      import('davit').then(() => {
        const early = Object.keys(require.cache);
        for (const name of process.argv.slice(1)) load(name);
        console.log(JSON.stringify(early));
      })`;
      expect(JSON.parse(await run('node', '-e', loadAll, ...importedModules()))).toEqual([]);
      expect(stamps()).toEqual(before);
    },
  );
});

import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { spawn } from 'node:child_process';
import {
  davit,
  davitPath,
  eventually,
  home,
  kubeconfig,
  newNamespace,
  succeed,
  writeChart,
  writeFolder,
} from '../support/cluster.ts';

const namespace = await newNamespace('complete');
const folder = writeFolder({ 'my values.yaml': '', 'labs/x': '', 'lab-notes': '' });
const contexts = ['arn:aws:eks:eu-west-1:1:cluster/shop', 'admin@lab', 'odd $(touch ran) name'];

beforeAll(async () => {
  await succeed(davit(['install', 'website', writeChart({}), '-n', namespace]));
  const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
  config.contexts.push(...contexts.map((name) => ({ name, context: { ...config.contexts[0].context, namespace } })));
  writeFileSync(join(folder, 'config'), JSON.stringify(config));
  symlinkSync(davitPath, join(folder, 'davit'));
});

/** Each is typed, then Tab. On the right is the word that the shell must then pass on. */
const cases = [
  ['upg', 'upgrade'],
  ['get man', 'manifest'],
  ['list --all-n', '--all-namespaces'],
  ['list -o j', 'json'],
  ['list --output=y', '--output=yaml'],
  ['apply -f my', 'my values.yaml'],
  ['apply --filename=my', '--filename=my values.yaml'],
  ['sandbox up --dir la', /^labs\/?$/],
  ['list --context arn:aws:e', contexts[0]],
  ['list --context admin@', contexts[1]],
  ['list --context od', contexts[2]],
  [`list -n ${namespace.slice(0, -2)}`, namespace],
  [`status -n ${namespace} we`, 'website'],
  ['--context admin@lab uninstall we', 'website'],
  ['status --kubeconfig nowhere la', 'la'],
] as const;

const shells = {
  bash: { start: 'bash --norc -i', load: 'source <(davit completion bash)' },
  zsh: { start: 'zsh -f -i', load: 'bindkey -e; autoload compinit; compinit -u -D; source <(davit completion zsh)' },
  fish: { start: 'fish -i', load: 'set fish_autosuggestion_enabled 0; davit completion fish | source' },
};

describe.each(Object.entries(shells))('in %s', (name, { start, load }) => {
  it('Tab completes commands, flags, choices, files and names, and prints nothing else', async () => {
    const env = {
      PATH: `${folder}:${process.env.PATH}`,
      HOME: home,
      TERM: 'xterm',
      KUBECONFIG: join(folder, 'config'),
    };
    // `script` gives the shell a terminal.
    const terminal = spawn('script', ['-qc', start, '/dev/null'], { cwd: folder, env });
    onTestFinished(() => void terminal.kill('SIGKILL'));
    let screen = '';
    terminal.stdout.on('data', (text) => (screen += text));
    let count = 0;
    // Ctrl-A goes to the start of the line, where printf takes the place of the command.
    const enter = async (keys: string): Promise<string | undefined> => {
      const file = `${name}-${count++}.out`;
      terminal.stdin.write(`${keys}\x01>${file} \x01printf '%s\\n' \r`);
      return eventually(() => {
        const text = readFileSync(join(folder, file), 'utf8');
        expect(text).toMatch(/\n$/);
        return text.split('\n').at(-2);
      });
    };
    terminal.stdin.write(`${load}\r`);
    await enter('ready');
    for (const [line, word] of cases) {
      const expected = typeof word === 'string' ? word : expect.stringMatching(word);
      // It is typed again if need be, since completion gives up on a slow cluster.
      await eventually(async () => expect(await enter(`davit ${line}\t`), line).toEqual(expected));
    }
    expect(screen).not.toMatch(/Error|not found/);
  });
});

import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { shellWord } from '../src/sandbox/shell-word.ts';

const command = 'dist/davit.cjs';
const example = 'examples/shop/stack.yaml';
const catalog = 'examples/catalog';

/** Runs the built command. Its errors are its own to print, so a failure only ends this script. */
function davit(args: string[], stdout: 'inherit' | 'pipe'): string {
  const run = spawnSync(process.execPath, [command, ...args], {
    stdio: ['ignore', stdout, 'inherit'],
    encoding: 'utf8',
  });
  if (run.error) throw run.error;
  if (run.status !== 0) process.exit(run.status ?? 1);
  return run.stdout;
}

const { kubeconfig, server } = JSON.parse(davit(['sandbox', 'up', '-o', 'json'], 'pipe'));
console.log(`The sandbox is running at ${server}. No container runs there: its pods are only reported as running.`);
console.log(`\n$ davit apply -f ${example}`);
davit(['apply', '-f', example, '--kubeconfig', kubeconfig], 'inherit');
console.log(`
Next, in this shell:
  alias davit=${shellWord(shellWord(resolve(command)))}
  export KUBECONFIG=${shellWord(kubeconfig)}

  davit status stack/shop -n shop
  davit list -n shop                         # helm and kubectl see the same releases
  davit plan -f ${example}     # after you change a value in that file
  davit apply -f ${example}
  davit rollback stack/shop -n shop
  davit delete -f ${example}
  davit ui --catalog ${catalog}
  davit sandbox down`);

if (process.stdin.isTTY && process.stdout.isTTY) {
  console.log(`\n$ davit ui --catalog ${catalog}`);
  // Ctrl-C is for the dashboard, and is the ordinary way for this script to end.
  process.on('SIGINT', () => {});
  davit(['ui', '--catalog', catalog, '--kubeconfig', kubeconfig], 'inherit');
}

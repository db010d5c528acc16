import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { benchCatalog } from './catalog.ts';
import { benchController } from './controller.ts';
import { benchFleet } from './fleet.ts';
import { benchRender } from './render.ts';
import { benchStack } from './stack.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { corpus: { type: 'string' } },
});

const suites: Record<string, (() => Promise<string>) | undefined> = {
  fleet: benchFleet,
  stack: benchStack,
  controller: benchController,
  catalog: benchCatalog,
  render: values.corpus === undefined ? undefined : () => benchRender(values.corpus as string),
};

const unknown = positionals.find((name) => !Object.hasOwn(suites, name));
if (unknown) {
  console.error(`Usage: npm run bench -- [--corpus FOLDER] [${Object.keys(suites).join('] [')}]`);
  process.exit(1);
}

console.log(
  `${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
for (const name of positionals.length > 0 ? positionals : Object.keys(suites)) {
  console.log(`\n## ${name}\n`);
  const suite = suites[name];
  console.log(suite ? await suite() : 'Not run: it needs --corpus FOLDER, a folder of charts with a cases.json.');
  if (!suite && positionals.length > 0) process.exitCode = 1;
}

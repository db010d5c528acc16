/** V8's flags for a process that will soon exit, and their defaults. */
const FLAGS = {
  // Bytes of bytecode that a function runs before V8 considers optimising it. It would optimise hundreds whose work is
  // over before their code is ready. A loop that is really hot still gets there.
  'interrupt-budget': { short: 4_000_000, usual: 67_584 },
  // Parsed templates and objects stay alive, and each small step in the young heap's size would copy them again.
  'semi-space-growth-factor': { short: 16, usual: 2 },
};

function setFlags(choice: 'short' | 'usual'): void {
  // The V8 of Node 20. Later ones have other flags, and complain about these.
  if (!process.versions.v8.startsWith('11.3.')) return;
  const { setFlagsFromString } = process.getBuiltinModule('node:v8');
  for (const [name, values] of Object.entries(FLAGS)) setFlagsFromString(`--${name}=${values[choice]}`);
}

/**
 * Does the main work of a command with a quarter less processor time. Node's own modules load several times slower
 * meanwhile, so those that the work needs should be loaded first.
 */
export async function asShortRun<T>(work: () => T | Promise<T>): Promise<T> {
  setFlags('short');
  try {
    return await work();
  } finally {
    // A code cache is valid only under the flags that it was saved with.
    setFlags('usual');
  }
}

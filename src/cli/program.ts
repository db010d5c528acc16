import type { Command } from 'commander';
import { DavitError } from '../base/error.ts';
import { suggest } from '../base/suggest.ts';
import { version } from '../base/version.ts';
import type { CommandModule, Invocation } from './command.ts';
import { commandGroups } from './command-groups.ts';
import { commandFirst, PflagCommand } from './helm/pflag.ts';
import { printable } from './output/style.ts';

const leftToHelm = ['repo', 'registry', 'dependency', 'dep', 'create', 'lint', 'package', 'pull', 'push', 'plugin'];

/** What other tools call our commands. */
const otherNames = new Map([
  ['diff', 'plan'],
  ['sync', 'apply'],
  ['deploy', 'apply'],
  ['destroy', 'delete'],
  ['describe', 'status'],
]);

const firstSteps = `
Examples:
  davit plan -f releases.yaml
  davit apply -f releases.yaml
  davit upgrade --install web ./charts/web -n shop

"davit help COMMAND" lists a command's flags. "davit sandbox up" starts a cluster to try them on.`;

/** Commander suggests a command or a flag, but not one of a flag's choices. */
function reword(message: string): string {
  const [, given, choices] = /'([^']*)' is invalid[^.]*\. Allowed choices are (.*)\.$/m.exec(message) ?? [];
  const meant = given && choices && suggest(given, choices.split(', '));
  return printable(`${message.replace(/^error:/, 'Error:')}${meant ? `(Did you mean ${meant}?)\n` : ''}`);
}

function pointToHelp(command: Command, path: string): void {
  command.showHelpAfterError(`See "${path} --help".`);
  for (const subcommand of command.commands) pointToHelp(subcommand, `${path} ${subcommand.name()}`);
}

export function subcommandOf(command: Command, word: string | undefined): Command | undefined {
  return command.commands.find((one) => one.name() === word || one.aliases().includes(word ?? ''));
}

/** The command that is wanted, with its flags and its action. For any other word, every command by name alone. */
export async function createProgram(wanted: string | undefined, invocation: Invocation): Promise<Command> {
  const program = new PflagCommand('davit')
    .description('Bring a Kubernetes cluster to a declared set of Helm releases.')
    .version(version)
    .helpCommand(false)
    .addHelpText('after', firstSteps)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text, write) => write(reword(text)) })
    .exitOverride();
  const all = commandGroups.flatMap(({ heading, commands }) => commands.map((entry) => ({ heading, ...entry })));
  const named = all.filter(({ name }) => name === wanted);
  for (const { heading, name, summary, aliases = [], hidden } of named.length > 0 ? named : all)
    program.command(name, { hidden }).aliases(aliases).summary(summary).description(summary).helpGroup(heading);
  const command = subcommandOf(program, wanted);
  if (command) {
    const module: CommandModule = await import(`./commands/${command.name()}.ts`);
    module.define(command, invocation);
  }
  pointToHelp(program, 'davit');
  return program;
}

function hintForUnknown(word: string): string | undefined {
  if (otherNames.has(word)) return `Did you mean ${otherNames.get(word)}?`;
  if (!leftToHelm.includes(word)) return undefined;
  return `Use "helm ${word}". Davit reads Helm's repositories and registry logins, and fetches dependencies itself.`;
}

export async function runProgram(given: readonly string[], invocation: Invocation): Promise<void> {
  const words = commandFirst(given[0] === 'help' ? [...given.filter((word) => word !== 'help'), '--help'] : given);
  const [wanted = ''] = words;
  const program = await createProgram(wanted, invocation);
  const hint = hintForUnknown(wanted);
  if (hint) throw new DavitError('usage', `unknown command '${wanted}'`, { hint });
  // With --help after it, a misspelt command would get the overview in place of a suggestion.
  const isUnderstood = wanted.startsWith('-') || subcommandOf(program, wanted);
  await program.parseAsync(isUnderstood ? words : words.slice(0, 1), { from: 'user' });
}

import { Argument, type Command } from 'commander';
import type { Invocation } from '../command.ts';
import { type Candidate, offerFor } from '../completion/offer.ts';
import { type Shell, scripts } from '../completion/scripts.ts';
import { readShellLine, typed } from '../completion/shell-line.ts';

/** `replaced` is the end of the line that bash will overwrite. It starts after an `=`, a `:` or an open quote. */
async function answer(shell: Shell, line: string, replaced: string, invocation: Invocation): Promise<string[]> {
  const { words } = readShellLine(line, invocation.env);
  const { kind, lead, candidates } = await offerFor(words.slice(1), invocation);
  const kept = readShellLine(line.slice(0, line.length - replaced.length), invocation.env);
  const formats: Record<Shell, (candidate: Candidate) => string> = {
    bash: ({ word }) => typed(`${lead}${word}`.slice(kept.words.at(-1)?.length), kept.quote),
    zsh: ({ word, about }) => `${word.replace(/[:\\]/g, '\\$&')}${about ? `:${about}` : ''}`,
    fish: ({ word, about }) => `${lead}${word}${about ? `\t${about}` : ''}`,
  };
  const oneLine = ({ word, about }: Candidate): Candidate => ({ word, about: about?.replace(/\p{Cc}/gu, ' ') });
  return [kind, ...candidates.map(oneLine).map(formats[shell])];
}

export function define(command: Command, invocation: Invocation): void {
  command
    .addArgument(new Argument('<shell>').choices(Object.keys(scripts)))
    .argument('<line>', 'the command line, up to the cursor')
    .argument('[replaced]', 'for bash, the text that a candidate replaces', '')
    .action(async (shell: Shell, line: string, replaced: string) => {
      process.stdout.write(`${(await answer(shell, line, replaced, invocation)).join('\n')}\n`);
    });
}

import { Argument, type Command } from 'commander';
import { type Shell, scripts } from '../completion/scripts.ts';
import { addExamples } from '../help.ts';

export function define(command: Command): void {
  addExamples(
    command,
    'completion bash > ~/.local/share/bash-completion/completions/davit',
    'completion zsh > "${fpath[1]}/_davit"',
    'completion fish > ~/.config/fish/completions/davit.fish',
  )
    .description('Print a script that completes commands, flags, files, contexts, namespaces and releases.')
    .addArgument(new Argument('<shell>', 'the shell that will load it').choices(Object.keys(scripts)))
    .action((shell: Shell) => void process.stdout.write(scripts[shell]));
}

import { type Command, InvalidArgumentError } from 'commander';
import { parseDuration } from '../../base/duration.ts';
import { messageOf } from '../../base/error.ts';
import { collect } from './collect.ts';

export function addRecreateFlag(command: Command): Command {
  const parse = (text: string, earlier?: string[]): string[] => {
    if (!/^[A-Z]\w*\/[^/\s]+$/.test(text))
      throw new InvalidArgumentError('Write it as Kind/name, such as Deployment/web.');
    return collect(text, earlier);
  };
  return command.option(
    '--recreate <Kind/name>',
    'delete this object and make it again if an immutable field changes',
    parse,
  );
}

export function parseTimeout(text: string): number {
  try {
    return parseDuration(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

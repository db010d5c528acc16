import fc from 'fast-check';
import { expect, it } from 'vitest';
import { seeded } from '../../../test/support/chart-builder.ts';
import { PflagCommand } from './pflag.ts';

function parse(words: string[]) {
  const program = new PflagCommand('davit').enablePositionalOptions().exitOverride();
  program.configureOutput({ writeErr: () => {} });
  const command = program
    .command('get')
    .command('values')
    .argument('[words...]')
    .option('-i, --install')
    .option('-A, --all')
    .option('--no-hooks')
    .option('--debug')
    .option('--wait [strategy]')
    .option('-n, --namespace <name>');
  program.parse(words, { from: 'user' });
  const { hooks, ...options } = command.opts();
  return { ...options, ...(!hooks && { hooks }), ...(command.args.length > 0 && { words: command.args }) };
}

it.each([
  ['--install=true', { install: true }],
  ['--install=false', { install: false }],
  ['-i --install=0', { install: false }],
  ['--install=F -i=T', { install: true }],
  ['--no-hooks=true', { hooks: false }],
  ['--no-hooks=false', {}],
  ['--wait web', { wait: 'true', words: ['web'] }],
  ['--wait=legacy web', { wait: 'legacy', words: ['web'] }],
  ['-iAn shop', { install: true, all: true, namespace: 'shop' }],
  ['-nshop', { namespace: 'shop' }],
  ['-n=shop', { namespace: 'shop' }],
  ['--namespace= web', { namespace: '', words: ['web'] }],
  ['-n --install=false', { namespace: '--install=false' }],
  ['- -- -i=false', { words: ['-', '-i=false'] }],
])('reads %s', (line, expected) => {
  expect(parse(['get', 'values', ...line.split(' ')])).toEqual(expected);
});

it.each(['--debug -n get get values web', 'get --namespace=get --debug values web', '-nget get --debug values web'])(
  'finds the command in %s',
  (line) => expect(parse(line.split(' '))).toEqual({ debug: true, namespace: 'get', words: ['web'] }),
);

it.each([
  ['--install=maybe', '--install takes no value but true or false'],
  ['--namespase=hunter2', /^error: unknown option '--namespase'\n\(Did you mean --namespace\?\)$/],
  ['-n', 'argument missing'],
])('refuses %s', (word, message) => {
  expect(() => parse(['get', 'values', word])).toThrow(message);
});

it("never reads a flag's value as anything else", () => {
  const text = fc.string({ unit: fc.constantFrom('-', '=', 'i', 'n', 'false', ' ', '\n') });
  fc.assert(
    fc.property(text, (namespace) => {
      for (const words of [['-n', namespace], [`-n=${namespace}`], [`--namespace=${namespace}`]])
        expect(parse(['get', 'values', ...words, '-A'])).toEqual({ namespace, all: true });
    }),
    seeded(100),
  );
});

import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { TEMPLATES } from '../../test/support/template-generator.ts';
import { DavitError } from '../base/error.ts';
import { fromJson } from '../go/value.ts';
import { TemplateSet } from './template-set.ts';

function render(files, data = {}, host = {}) {
  const set = new TemplateSet(host);
  for (const [name, text] of Object.entries(typeof files === 'string' ? { main: files } : files)) {
    set.add(name, Buffer.from(text));
  }
  return set.execute('main', fromJson(data));
}

function failure(files, data = {}) {
  try {
    render(files, data);
  } catch (error) {
    expect(error).toBeInstanceOf(DavitError);
    return error;
  }
  throw new Error('it rendered');
}

describe('a set of templates', () => {
  test('lets the last definition win, unless it is blank', () => {
    const define = (body) => `{{ define "x" }}${body}{{ end }}`;
    expect(render({ a: define('a'), b: define('b'), c: define(' '), main: '{{ template "x" }}' })).toBe('b');
  });

  test('shares a parse between sets, but neither definitions nor data', () => {
    const main = '{{ $d := dict }}{{ len $d }}{{ $_ := set $d "k" 1 }}{{ include "x" . }}';
    expect(render({ main, x: 'one' })).toBe('0one');
    expect(render({ main, x: 'two' })).toBe('0two');
  });

  test('takes the clock and lookups from its host', () => {
    const host = { now: new Date(86_400_000), lookup: (query) => (query.name === 'db' ? { query } : undefined) };
    const text = '{{ now | unixEpoch }} {{ lookup "v1" "Secret" "ns" "db" }} {{ lookup "v1" "Secret" "ns" "no" }}';
    expect(render(text, {}, host)).toBe('86400 map[query:map[apiVersion:v1 kind:Secret name:db namespace:ns]] map[]');
  });
});

describe('an error', () => {
  test('shows the place, the line and the chain of calls', () => {
    const helpers =
      '{{ define "inner" }}\n  image: {{ .image.tag }}\n{{ end }}\n{{ define "outer" }}{{ template "inner" . }}{{ end }}';
    expect(failure({ helpers, main: 'a: 1\nb: {{ include "outer" . | indent 2 }}' }).message).toBe(
      [
        'helpers:2:13: nil pointer evaluating .tag: .image is missing or null',
        '  2 |   image: {{ .image.tag }}',
        '    |             ^',
        '  called from helpers:4:21',
        '  called from main:2:7',
      ].join('\n'),
    );
  });

  test('names the file that has the fault, though another with the same text was parsed first', () => {
    const text = '{{ fail "no" }}';
    expect(failure({ other: text, main: text }).message).toMatch(/^main:1:4: no\n/);
  });

  test.each([
    ['x\n{{ if 1 }}\n{{ range . }}{{ end }}', 'template-parse', 'main:2:1: this {{if}} has no {{end}}'],
    ['{{ if 0 }}{{ nope }}{{ end }}', 'template-parse', 'main:1:14: function "nope" not defined'],
    ['{{ .Values.my-key }}', 'template-parse', 'main:1:14: unexpected "-" in a name; to reach a key with a dash'],
    ['a\r\n{{ .a ', 'template-parse', 'main:2:1: unclosed action'],
    ['{{ required "set a name" .name }}', 'template-fail', 'main:1:4: set a name\n'],
    [
      '{{ 1.5 | upper }}',
      'template-execute',
      'main:1:10: wrong type for an argument of upper: expected string, got float64',
    ],
    ['{{ fail "a\\x1b[2Jb" }}', 'template-fail', 'main:1:4: a [2Jb'],
    ['{{ div 1 0 }}', 'template-execute', 'main:1:4: div: division by zero'],
  ])('in %j is %s', (text, code, message) => {
    expect(failure(text)).toMatchObject({ code, message: expect.stringContaining(message) });
  });

  test.each([
    'tpl (print .secret "{{ nope }}") .',
    'tpl (print .secret "{{ .a.b }}") .',
    'range .secret }}{{ end',
    'indent .secret ""',
    'index .secret .secret',
    'eq .secret 1',
    'urlParse (print "http://u:" .secret "@h:x")',
    'regexFind (print "(" .secret) ""',
    'mustToDate "2006" .secret',
    'genCAWithKey "a" 1 .secret',
    'genSelfSignedCert "a" (list .secret) nil 1',
    'semver .secret',
  ])('from %s does not quote the value', (action) => {
    expect(failure(`{{ ${action} }}`, { secret: 'hunter2' }).message).not.toContain('hunter2');
  });
});

describe('a hostile template', () => {
  const forever = (body) => `{{ range 1000000000 }}${body}{{ end }}`;
  const cycle = '{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $e := dict }}{{ $_ := set $e "d" $e }}';

  test.each([
    ['{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}', 'nesting limit'],
    ['{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', 'nesting limit'],
    ['{{ $t := "{{ tpl . . }}" }}{{ tpl $t $t }}', 'nesting limit'],
    [`{{ ${'('.repeat(5000)} }}`, 'nesting limit'],
    ['{{ if 1 }}'.repeat(5000), 'nesting limit'],
    [`{{ 1${' | not'.repeat(5000)} }}`, 'nesting limit'],
    ...['$d', 'deepCopy $d', 'deepEqual $d $e', 'merge $d $e', 'toYaml $d'].map((use) => [
      `${cycle}{{ ${use} }}`,
      'holds itself',
    ]),
    ['{{ until 1000000000 }}', 'memory limit'],
    ['{{ seq 1000000000 }}', 'memory limit'],
    [`{{ $s := repeat 60000000 "a" }}${forever('{{ $_ := repeat 60000000 "a" }}')}`, 'memory limit'],
    ['{{ repeat 1000000000 "ab" }}', 'output limit'],
    ['{{ repeat 1000 "\\n" | indent 1000000 }}', 'output limit'],
    ['{{ replace "a" (repeat 100000 "b") (repeat 100000 "a") }}', 'output limit'],
    ['{{ randAlpha 1000000000 }}', 'output limit'],
    [`{{ $s := "a" }}${forever('{{ $s = print $s $s }}')}`, 'output limit'],
    [`{{ $s := repeat 1000000 "a" }}${forever('{{ $s }}')}`, 'output limit'],
    [forever(forever('')), 'million steps'],
    ['{{ regexMatch "(a|aa){1000}b" (repeat 1000000 "a") }}', 'time of one search'],
    ['{{ regexMatch (repeat 30000 "a") "" }}', 'size limit'],
  ])('%# ends with a short message that names the limit', (text, limit) => {
    const { code, message } = failure(text);
    expect(code).toBe('chart-limit');
    expect(message).toContain(limit);
    expect(message.length).toBeLessThan(1000);
  });

  test('gets no exponential time out of a regular expression', () => {
    expect(render('{{ regexMatch "^(a+)+$" (print (repeat 5000 "a") "!") }}')).toBe('false');
  });

  test.each(['constructor', '__proto__', 'toString', 'length', 'size', 'type', 'fields'])(
    'cannot reach .%s',
    (name) => {
      expect(render(`{{ .${name} }}{{ index . "${name}" }}{{ (split "," "").${name} }}{{ get . "${name}" }}`)).toBe('');
      expect(render(`{{ merge . (dict "${name}" (dict "polluted" 1)) | toJson }}`)).toBe(`{"${name}":{"polluted":1}}`);
      for (const receiver of ['"a"', 'list', 'now', 'semver "1"', 'until 1', '1']) {
        expect(failure(`{{ (${receiver}).${name} }}`).message).toContain("can't evaluate field");
      }
      expect({}.polluted).toBeUndefined();
    },
  );
});

test('a damaged template renders or fails with its place, and never trips the engine itself', () => {
  const damaged = fc
    .tuple(
      fc.oneof(TEMPLATES.programs, TEMPLATES.syntax, TEMPLATES.calls),
      fc.nat(),
      fc.nat(3),
      fc.string({ maxLength: 2 }),
    )
    .map(([text, at, cut, added]) => text.slice(0, at % text.length) + added + text.slice((at % text.length) + cut));
  fc.assert(
    fc.property(damaged, (text) => {
      try {
        render(text, { Values: { l: [1, null], m: { a: 1 } } });
      } catch (error) {
        expect(error.message).toMatch(/^main:\d+:\d+: /);
        expect(['TypeError', 'RangeError', 'SyntaxError']).not.toContain(error.cause?.name);
      }
    }),
    { seed: Number(process.env.DAVIT_SEED ?? 1), numRuns: 20 * Number(process.env.DAVIT_FUZZ_RUNS ?? 100) },
  );
});

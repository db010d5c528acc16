import * as fc from 'fast-check';
import type { Parameter } from '../../src/go/function.ts';
import { allFunctions } from '../../src/template/functions/table.ts';

// Arbitraries for template texts. They run against these values.
export const VALUES = `
s: text
e: ""
f: 1.5
three: 3
z: 0
big: 12345678
t: true
off1: false
l: [a, 1, null, [x], {k: v}]
el: []
m: {a: 1, b: {c: x, d: []}, e: ""}
em: {}
`;

type Text = fc.Arbitrary<string>;

const pick = (...options: string[]): Text => fc.constantFrom(...options);
const words = (text: string): Text => pick(...text.trim().split(/\s+/));
const run = (piece: Text, most: number, separator = ''): Text =>
  fc.array(piece, { maxLength: most, size: 'max' }).map((pieces) => pieces.join(separator));
const quoted = (text: Text): Text => text.map((inside) => `"${inside}"`);

/** A template literal whose holes are arbitraries. */
function shape(fixed: TemplateStringsArray, ...holes: Text[]): Text {
  return fc.tuple(...holes).map((filled) => fixed.reduce((text, part, index) => text + filled[index - 1] + part));
}

const prose = quoted(
  run(
    pick(
      ...String.raw`a b ab Foo BAR xY 1 23 _ - . / , : = ' < & % $ é ß Ǆ ǆ İ Σ ᾳ 世 😀 \" \\ \n \t \r \x00 \x7f \xff \xc3 \xa9 \u0085 \u00a0 \ufeff \u2028`.split(
        ' ',
      ),
      ' ',
      ' ',
      ' ',
    ),
    7,
  ),
);
const numeral = quoted(
  fc.oneof(
    run(words('0 1 7 9 00 . .0 - + _ e x 0x 0b 0o f p'), 4),
    words('Inf -inf NaN 1e400 9223372036854775807 9223372036854775808 -9223372036854775809 0.1 2.675'),
  ),
);
const string = fc.oneof({ arbitrary: prose, weight: 4 }, numeral, pick('""', '"a"', '" "', '.Values.s'));
const integer = fc.oneof(
  { arbitrary: fc.integer({ min: -3, max: 12 }).map(String), weight: 5 },
  pick('2.0', '0x10', "'a'", '(len .Values.l)', '1_0', '017'),
);
const float = fc.oneof(
  words(
    '0.0 -0.0 0.5 1.5 2.5 -2.5 0.1 1e6 999999.5 1e21 1e-5 0.00012 123456789.125 5e-324 1.7e308 0x1p-2 .Values.f .Values.three .Values.big',
  ),
  fc.double({ noNaN: true, min: -1e9, max: 1e9 }).map((value) => value.toExponential()),
  fc.integer({ min: -99_999, max: 99_999 }).map((value) => (value / 1000).toFixed(3)),
  pick('(float64 "Inf")', '(float64 "-Inf")', '(float64 "NaN")'),
);
const boolean = words('true false .Values.t .Values.off1');
const nothing = pick('nil', '.Values.nope', '(.Values.nope)', '(first list)');
const time = pick(
  '(toDate "2006-01-02" "2024-02-29")',
  '(toDate "2006-01-02T15:04:05Z07:00" "1999-12-31T23:59:58.120+05:30")',
  '(toDate "2006-01-02 15:04" "2021-07-04 00:07")',
  '(toDate "" "x")',
);
const version = quoted(
  shape`${pick('', 'v')}${words('0 1 2 01')}${run(words('.0 .1 .2 .10'), 2)}${pick('', '', '-0', '-rc.1', '-gke.100', '+b')}`,
);
const exotic = fc.oneof(
  pick(
    '(int64 7)',
    '(int64 -300)',
    '9223372036854775807',
    '(index "a" 0)',
    '(semver "1.2.3").Minor',
    '(splitList "," "b,a")',
    '(until 3)',
    '(split "," "a,b")',
    '(rest list)',
    '(chunk 1 (list 1 2))',
    '(.Files.GetBytes "none")',
    '.Release.Revision',
    '(toDate "2006" "2020").Month',
    '((toDate "2006" "2021").Sub (toDate "2006" "2020"))',
  ),
  words('.Values.l .Values.el .Values.z .Values.e'),
);

const { value, list, map } = fc.letrec<Record<'value' | 'list' | 'map', string>>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(string, string, integer, float, boolean, nothing, exotic),
    fc.oneof(string, integer, float, exotic),
    tie('list'),
    tie('map'),
  ),
  list: shape`(list ${run(fc.oneof(tie('value'), words('1 1.0 "a" ""')), 4, ' ')})`,
  map: shape`(dict ${run(shape`${words('"a" "b" "c"')} ${tie('value')}`, 3, ' ')})`,
}));

const BY_TYPE: Partial<Record<Parameter, Text>> = {
  string,
  int: integer,
  float64: float,
  bool: boolean,
  map,
  list,
  'time.Time': time,
};

/** Shows the type as well as the value. */
const shown = (expression: Text): Text => shape`{{ $r := ${expression} }}{{ $r }}|{{ typeOf $r }}|{{ toJson $r }}`;

/** Functions whose results are random or slow, that have arbitraries of their own, or that `helm lint` treats specially. */
const NOT_GENERATED =
  /^(rand|gen|shuffle|uuid|now|ago|bcrypt|htpasswd|encrypt|derive|keys|values|fail|required|htmlDate|date$|date_in|dateIn)|Yaml|Json|Toml/;
const TAKES_LIST =
  /^(must)?(append|push|prepend|first|last|rest|initial|reverse|compact|uniq|without|has|slice|chunk|concat|join|sortAlpha|toStrings|index|len)$/i;

function callOf(name: string): Text {
  const { parameters = [], rest } = allFunctions().get(name) ?? {};
  const any = TAKES_LIST.test(name) ? fc.oneof(list, list, exotic, integer, value) : value;
  const argument = (parameter: Parameter): Text =>
    fc.oneof({ arbitrary: BY_TYPE[parameter] ?? any, weight: 14 }, value);
  const further = rest ? fc.array(argument(rest), { maxLength: 3 }) : fc.constant([]);
  return fc.tuple(fc.tuple(...parameters.map(argument)), further, fc.nat(3)).map(([fixed, others, style]) => {
    const args = [...fixed, ...others];
    return style === 0 && args.length > 0 ? `${args.pop()} | ${name} ${args.join(' ')}` : `${name} ${args.join(' ')}`;
  });
}

const calls = shown(fc.oneof(...[...allFunctions().keys()].filter((name) => !NOT_GENERATED.test(name)).map(callOf)));

const directive = shape`%${run(pick('+', '-', '#', '0', ' '), 2)}${pick('', '', '', '', '1', '8', '14', '*', '[1]', '[2]*', '[9]', '[x')}${pick('', '', '', '.', '.0', '.2', '.20', '.*')}${words('v v v v s s d d q q x X f f e g G E F b c o O U t T w % ! é')}`;
const printf = fc.oneof(
  shape`{{ printf "${directive}" ${fc.oneof(value, float, integer)} }}`,
  shape`{{ printf "${run(fc.oneof(directive, pick('a', '%', '%s', '%[1]v')), 3)}" ${run(fc.oneof(value, integer), 3, ' ')} }}`,
);

const pattern = shape`\`${run(words(String.raw`a b ab . é \d \w \s \b \. [a-c] [^a] [[:alpha:]] \pL ^ $ \z \A (a) (a|b) (?:ab) (?P<n>b+) (a*) (?i) (?m) (?s) (?U) | * + ? *? {2} {1,2} ( [ \1 (?=a) \Qa.\E \x{1F600}`), 5)}\``;
const subject = quoted(run(pick('a', 'a', 'b', 'ab', 'A', '1', ' ', '.', 'é', '😀', '\\n', '\\v', '\\xff'), 7));
const replacement = quoted(run(words('- x $1 ${1} $1x $0 $2 $n ${n} $$ $ $& ${ $01 \\\\1'), 3));
const regex = shown(
  fc.oneof(
    shape`${words('regexMatch mustRegexMatch regexFind')} ${pattern} ${subject}`,
    shape`${words('regexFindAll regexSplit')} ${pattern} ${subject} ${words('-1 -1 0 1 2')}`,
    shape`${words('regexReplaceAll regexReplaceAll regexReplaceAllLiteral')} ${pattern} ${subject} ${replacement}`,
  ),
);

const layoutPiece = pick(
  ...'2006 06 Jan January 1 01 Mon Monday 2 _2 02 __2 002 15 3 03 4 04 5 05 PM pm MST Z07:00 -0700 -07 Z070000 -07:00:00 .000 .999 ,9 T - : x _'.split(
    ' ',
  ),
  ' ',
  ' ',
);
const layout = quoted(run(layoutPiece, 6));
const duration = quoted(
  shape`${pick('', '', '-', '+')}${run(shape`${words('0 1 90 1.5 .25 3. 8760 9999999')}${words('ns us µs ms s m h h d')}`, 3)}`,
);
const zone = quoted(
  words('UTC Local America/New_York Europe/Berlin Asia/Kolkata Asia/Tokyo Australia/Sydney Nowhere utc PST'),
);
const moment = fc.oneof(time, fc.integer({ min: 1e9, max: 2e9 }).map(String));
const dates = shown(
  fc.oneof(
    shape`dateInZone ${layout} ${moment} ${zone}`,
    fc.tuple(layout, time).map(([form, at]) => `toDate ${form} (${at}.Format ${form})`),
    shape`toDate ${layout} (date ${layout} ${moment})`,
    shape`${words('dateModify mustDateModify')} ${duration} ${time}`,
    shape`durationRound ${duration}`,
    shape`(dateModify ${duration} (toDate "2006" "2000")).Sub ${time}`,
    shape`${time}.${pick('Year', 'Month', 'Weekday', 'YearDay', 'Unix', 'UnixMilli', 'UTC', 'IsZero', 'AddDate 1 13 -40', 'Add 1500', 'Round 3600000000000', 'Truncate 7e9')}`,
  ),
);

const range = quoted(
  run(
    shape`${pick('', '=', '!=', '>', '>=', '<', '<=', '~', '^', '>= ')}${words('1 1.2 1.2.0 0.1 0.0.1 1.x * 1.1-0 v2')}${pick(' ', ' ', ', ', ' || ', ' - ')}`,
    3,
  ).map((text) => text.replace(/[ ,|-]+$/, '')),
);
const versions = shown(
  fc.oneof(
    shape`semverCompare ${range} ${version}`,
    shape`(semver ${version}).${pick('Major', 'Prerelease', 'Original', 'IncPatch', 'IncMinor.Original', 'IncMajor.String', 'SetPrerelease "a.1"', 'SetMetadata "!"')}`,
    shape`semver ${version} | (semver ${version}).${words('Compare LessThan Equal')}`,
  ),
);

const url = quoted(
  shape`${pick('', 'http://', 'HTTPS://', 'pg://', 'x:', '//', '/')}${run(pick('host', 'a.b', 'u:p@', '@', ':80', ':', '[::1]', '[fe80::1%25e]', '[', '/', '/p', '..', '?', '?q=1', '#', '%20', '%2F', '%c3%a9', '%', ' ', 'é', '*', '!', ','), 5)}`,
);
const encoded = quoted(run(words(String.raw`YQ YWJj Y = == MFRGG ME ====== === \n ! AAAA`), 5));
const texts = shown(
  fc.oneof(
    shape`urlParse ${url}`,
    shape`urlParse ${url} | urlJoin`,
    shape`${words('b64dec b32dec')} ${encoded}`,
    shape`${words('base dir clean ext')} ${quoted(run(words('/ / . .. a b.c'), 6))}`,
    shape`${words('snakecase kebabcase camelcase title swapcase')} ${quoted(run(pick('a', 'bc', 'D', 'EF', 'Gh', '1', '23', '_', '-', ' ', '.', '+', '世', 'É'), 7))}`,
    shape`${pick('wrap', 'abbrev', 'abbrevboth 6', 'abbrevboth 9')} ${integer} ${quoted(run(pick('a', 'word', 'lengthy', ' ', ' ', 'é'), 10))}`,
  ),
);

const merges = shape`{{ $a := ${map} }}{{ $b := ${map} }}{{ ${words('merge mergeOverwrite mustMerge')} $a $b ${fc.oneof(map, pick(''))} | toJson }}{{ toJson $b }}`;

const operand = fc.oneof(
  words(
    '. $ $x $y $x.a .a .k .Values.m.b.c .Values.m.no .Values.no.a (.Values.no).a $.Values.l $.Values.m $.Values.el $.Values.no 2 0 "s" "" nil true list dict.a',
  ).map((text) => (text === '.' || text === '$' ? `(kindOf ${text})` : text)),
  pick(
    '(not $x)',
    '(or $x $y 1)',
    '(and $x $y.a)',
    '($y := 5)',
    '(index $.Values.l 2)',
    '(int64 2)',
    '($x | default "d")',
  ),
);
const pipeline = shape`${pick('', '', '', '', '$x := ', '$x = ', '$y := ', '$y = ')}${operand}${pick('', '', '', '', ' | print 1', ' | not', ' | and 1', ' | .a', ' 1')}`;
const action = (inside: Text): Text =>
  shape`${pick('{{', '{{ ', '{{- ')}${inside}${pick('}}', ' }}', ' -}}', '\n  -}}')}`;
const { block } = fc.letrec<Record<'block' | 'statement', string>>((tie) => ({
  block: run(tie('statement'), 3),
  statement: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(pick('a', ' ', ' b\n', '{{/* c */}}', '{{- /* c */ -}}', '{{ $x }}', '{{ typeOf . }}'), action(pipeline)),
    shape`${action(shape`${words('if with')} ${pipeline}`)}${tie('block')}${fc.oneof(pick(''), shape`${action(fc.oneof(pick('else'), shape`else ${words('if with')} ${pipeline}`))}${tie('block')}`)}{{ end }}`,
    shape`{{ range ${pick('', '$x := ', '$x, $y := ', '$x = ', '$y, $x = ')}${fc.oneof(words('$.Values.l $.Values.m $.Values.el 2'), operand)} }}${tie('block')}${pick('', '', '{{ break }}', '{{ if $x }}{{ continue }}{{ end }}!', '{{ range list }}{{ else }}{{ break }}{{ end }}!')}${pick('', '{{ else }}none{{ $x }}')}{{ end }}`,
    shape`{{ tpl \`{{ define "d" }}${pick('', '{{ .a }}', '{{ $ }}')}{{ end }}{{ ${words('template include')} "d" . }}\` ${operand} }}`,
  ),
}));
const programs = shape`{{ $x := ${words('1 0 .Values.m .Values.no')} }}{{ $y := "" }}${block}{{ $x }}{{ $y }}`;

/** Mostly broken: it probes where the syntax ends. */
const syntax =
  shape`a {{${run(pick(...String.raw`1 0 08 0x -1 +2 1. .5 1e3 0x1p2 -0x1e 1_0 _ 'a' '\n' '\x80' '' "s" "\q" "\101" "\u00e9" " $ $x . .Values .s .é .1 print not nil true ( ) | := = , - -}} }} {{ {{- } /* */ if else end range with \ é`.split(' '), '`r\r`', ' ', ' ', ' ', ' ', ' ', '\n', ' print ', ' }}{{ '), 6)}}} b`.filter(
    (text) => !/[^\w)"'`.$][.$][^\w.]/.test(text),
  );

export const TEMPLATES = { calls, printf, regex, dates, versions, texts, merges, programs, syntax };

import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { TEMPLATES, VALUES } from '../../test/support/template-generator.ts';
import { differencesFromHelm } from '../../test/support/template-oracle.ts';
import { allFunctions } from './functions/table.ts';

// For a longer run: DAVIT_FUZZ_RUNS=5000 DAVIT_SEED=7 npx vitest run --project unit against-helm
const numRuns = Number(process.env.DAVIT_FUZZ_RUNS ?? 100);
const seed = Number(process.env.DAVIT_SEED ?? 1);

describe('generated templates give what Helm gives', () => {
  test.each(Object.keys(TEMPLATES))('%s', { timeout: 60_000 + 100 * numRuns }, async (kind) => {
    const count = kind === 'calls' ? 5 * numRuns : numRuns;
    const templates = fc.sample(TEMPLATES[kind], { seed, numRuns: count, unbiased: true });
    const { differences, rendered } = await differencesFromHelm(templates, VALUES);
    expect(differences).toEqual([]);
    expect(rendered).toBeGreaterThan(0);
  });
});

test('Helm has every function that we have, and lacks those that read the environment', async () => {
  const mention = (names) => `{{ if false }}${names.map((name) => `{{ ${name} }}`).join('')}{{ end }}`;
  const templates = [mention([...allFunctions().keys()]), mention(['env']), mention(['expandenv'])];
  expect(await differencesFromHelm(templates, '')).toEqual({ differences: [], rendered: 1 });
});

// What the generators cannot reach, or reach too rarely.
const RENDERING = [
  '{{ define "a" }}A{{ . }}{{ end }}{{ template "a" }}{{ template "a" 1 }}{{ block "b" 2 }}B{{ $ }}{{ end }}',
  '{{ define "c" }} {{ end }}{{ define "c" }}C{{ end }}{{ define "c" }}\n{{/* blank */}}{{ end }}{{ include "c" . }}',
  '{{ define "d" }}out{{ end }}{{ tpl `{{ define "d" }}in{{ end }}{{ tpl "{{ include \\"d\\" . }}" . }}` . }}{{ include "d" . }}',
  '{{ define "down" }}{{ if gt . 0 }}{{ include "down" (sub . 1) | trim }}x{{ end }}{{ end }}{{ include "down" 200 }}',
  '{{ tpl "{{ .no }}<no value>" . }}|{{ tpl "" . }}|{{ tpl "plain <no value>" 1 }}|{{ .Values.no }}',
  '{{ $x := .Values.no }}{{ $x.a.b }}{{ hasKey $x "a" }}{{ (.Values.no).a }}{{ merge $x (dict "a" 1) }}{{ unset $x "a" | toJson }}',
  '{{ if.Values.t }}a{{ else if(eq 1 1) }}b{{ end }}{{ with .Values.e }}{{ else with .Values.s }}{{ . }}{{ end }}',
  '{{ range $i, $e := until 3 }}{{ range list }}{{ else }}{{ continue }}{{ end }}{{ $e }}{{ end }}',
  '{{ $d := dict "a" 1 "b" 2 }}{{ range $k, $v := $d }}{{ $_ := set $d "b" 9 }}{{ $_ := set $d "c" 9 }}{{ $v }}{{ end }}',
  '{{ $d := dict }}{{ set $d "k" "piped" | len | printf "%v %v" (len $d) }}{{ 1 | }}',
  '{{ $l := splitList "," "b,a" }}{{ $_ := sortAlpha $l }}{{ $l }}',
  '{{ $é := dict "né" (dict "世" 1) }}{{ $é.né.世 }}{{ $d := dict "a" 0 }}{{ $_ := set $d "a" $d }}{{ len $d.a.a.a.a.a.a.a.a.a.a.a }}',
  '{{ trunc 1 "é" }}{{ substr 1 2 "é" }}|{{ print (trunc 1 "é") (substr 1 2 "é") | quote }}|{{ contains "\\xa9" "é" }}',
  '{{ merge .Values dict | typeOf }} {{ set (deepCopy .Values) "a" 1 | dig "m" "b" "c" "" }} {{ deepCopy .Values | typeOf }}',
  '{{ $a := dict }}{{ $b := dict "m" (dict "k" 1) }}{{ $_ := merge $a $b }}{{ $_ := set $a.m "k" 2 }}{{ $b }}',
  '{{ mergeOverwrite (dict "s" (split "," "a")) (dict "s" (split "," "b,c")) }}{{ (split "," "a")._9 | quote }}',
  '{{ .Capabilities.KubeVersion }} {{ toString .Capabilities.KubeVersion }} {{ "v1" | .Capabilities.APIVersions.Has }}',
  '{{ (dict "k" .Capabilities.KubeVersion).k }} {{ with .Capabilities.KubeVersion }}{{ .GitVersion }}{{ end }}',
  '{{ $c := mergeOverwrite (deepCopy .) . (dict "Values" (dict "m" (dict "z" 1))) }}{{ $c.Values.m }} {{ .Values.m }}',
  '{{ keys .Values.m | sortAlpha }} {{ values (dict "a" 1) }} {{ required "m" false }} {{ lookup "v1" "Pod" "" "" }}',
  '{{ derivePassword 1 "long" "password" "user" "example.com" }} {{ derivePassword 1 "none" "" "" "" }}',
  '{{ encryptAES "key" "plain é" | decryptAES "key" }} {{ decryptAES "secretkey" "30tEfhuJSVRhpG97XCuWgz2okj7L8vQ1s6V9zVUPeDQ=" }}',
  '{{ bcrypt (repeat 73 "a") }} {{ htpasswd "a:b" "c" }} {{ genPrivateKey "none" }} {{ randAlpha -1 }}{{ randInt 4 5 }}',
  '{{ randAlphaNum 9 | len }} {{ randBytes 4 | len }} {{ uuidv4 | len }} {{ shuffle "ééé" }} {{ ago now }} {{ now | typeOf }}',
  '{{ htmlDate 86400 }} {{ htmlDateInZone 0 "America/New_York" }} {{ toDate "2006 002 MST" "2024 366 GMT+3" }}',
  '{{ printf "%.0f %.1f %.2f %e %g %v" 2.5 0.25 2.675 0.0 1e21 .Values.big }} {{ addf 0.1 0.2 }} {{ divf 2 3 }}',
  '{{ regexReplaceAll "a*" "baab" "-" }} {{ regexMatch "(" "" }} {{ regexFind `[\\w-\\.]+{` "a-.{" }}',
];

const FAILING = [
  '{{ define "e" }}1{{ end }}{{ define "e" }}2{{ end }}',
  '{{ if 1 }}{{ define "f" }}{{ end }}{{ end }}',
  '{{ range until 1 }}{{ block "g" . }}{{ break }}{{ end }}{{ end }}',
  '{{ if 0 }}{{ else with 1 }}{{ end }}',
  '{{ if 0 }}{{ $x := 1 }}{{ else }}{{ $x }}{{ end }}',
  '{{ and false ($x := 1) }}{{ $x }}',
  '{{ $x = 1 }}',
  '{{ $x=1 }}',
  '{{/* c */ }}',
  '{{ .Values.no.a }}',
  '{{ hasKey .Values.no "a" }}',
  '{{ indent .Values.three "" }}',
  '{{ eq .Values.three 3 }}',
  '{{ range "text" }}{{ end }}',
  '{{ dig "s" "" .Values }}',
  '{{ template "absent" }}',
  '{{ tpl "{{ define \\"h\\" }}1{{ end }}" . }}{{ include "h" . }}',
  '{{ 9223372036854775808 }}',
];

test('chosen corners render as in Helm', async () => {
  expect(await differencesFromHelm(RENDERING, VALUES)).toEqual({ differences: [], rendered: RENDERING.length });
});

test('chosen faults fail as in Helm', async () => {
  expect(await differencesFromHelm(FAILING, VALUES)).toEqual({ differences: [], rendered: 0 });
});

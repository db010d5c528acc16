import { LimitError, spend } from '../../go/budget.ts';
import { type FunctionTable, fn, type GoFunction } from '../../go/function.ts';
import { decodeJson, JsonSyntaxError } from '../../go/json-read.ts';
import { encodeJson } from '../../go/json-write.ts';
import { EncodingError } from '../../go/text-sink.ts';
import { decodeToml } from '../../go/toml/read.ts';
import { encodeToml } from '../../go/toml/write.ts';
import { ANY_MAP, ANY_SLICE, type GoType, TypedMap, TypedSlice, type Value } from '../../go/value.ts';
import { YamlError } from '../../go/yaml/error.ts';
import { readYamlValue } from '../../go/yaml/read.ts';
import { encodePrettyYaml, encodeYaml } from '../../go/yaml/write.ts';

type Encoder = (value: Value) => string;

/** What a decoder made of a text, and Go's complaint about it. */
interface Decoded {
  value: Value;
  error: string | undefined;
}

/** An exception costs about as much time as this many steps. */
const STEPS_PER_FAILURE = 100;

const toYaml: Encoder = (value) => withoutFinalNewline(encodeYaml(value));
const toYamlPretty: Encoder = (value) => withoutFinalNewline(encodePrettyYaml(value));
const toJson: Encoder = (value) => encodeJson(value);
const toPrettyJson: Encoder = (value) => encodeJson(value, { pretty: true });
const toRawJson: Encoder = (value) => encodeJson(value, { raw: true });

export const documentFunctions: FunctionTable = {
  toYaml: lenient(toYaml),
  mustToYaml: fn(['any'], toYaml),
  toYamlPretty: lenient(toYamlPretty),
  fromYaml: fn(['string'], (text) => asMap(parseYaml(text, ANY_MAP))),
  fromYamlArray: fn(['string'], (text) => asList(parseYaml(text, ANY_SLICE))),

  toJson: lenient(toJson),
  mustToJson: fn(['any'], toJson),
  toPrettyJson: lenient(toPrettyJson),
  mustToPrettyJson: fn(['any'], toPrettyJson),
  toRawJson: fn(['any'], toRawJson),
  mustToRawJson: fn(['any'], toRawJson),
  fromJson: fn(['string'], (text) => asMap(decodeJsonAs(text, ANY_MAP))),
  fromJsonArray: fn(['string'], (text) => asList(decodeJsonAs(text, ANY_SLICE))),
  mustFromJson: fn(['string'], (text) => {
    const { value, error } = decodeJson(text);
    if (error) throw new Error(error);
    return value;
  }),

  toToml: lenient(encodeToml, (error) => error.message),
  mustToToml: fn(['any'], encodeToml),
  fromToml: fn(['string'], decodeToml),
};

function withoutFinalNewline(text: string): string {
  return text.endsWith('\n') ? text.slice(0, -1) : text;
}

/** Helm's encoders swallow a value that they cannot write. */
function lenient(encode: Encoder, instead: (error: EncodingError) => string = () => ''): GoFunction {
  return fn(['any'], (value) => {
    try {
      return encode(value);
    } catch (error) {
      if (!(error instanceof EncodingError)) throw error;
      spend(STEPS_PER_FAILURE);
      return instead(error);
    }
  });
}

function attempt(decode: () => Decoded): Decoded {
  try {
    return decode();
  } catch (error) {
    spend(STEPS_PER_FAILURE);
    if (error instanceof JsonSyntaxError) return { value: null, error: error.message };
    if (!(error instanceof YamlError)) throw error;
    const goText = error.goText();
    if (goText === undefined) throw new LimitError(error.problem);
    return { value: null, error: `error converting YAML to JSON: ${goText}` };
  }
}

function parseYaml(text: string, target: GoType): Decoded {
  spend(text.length >> 2);
  return attempt(() => {
    const value = readYamlValue(text);
    const error = mismatch(value, target);
    return error ? { value: null, error: `error unmarshaling JSON: while decoding JSON: ${error}` } : { value, error };
  });
}

function decodeJsonAs(text: string, target: GoType): Decoded {
  return attempt(() => {
    const decoded = decodeJson(text);
    // Only a number that is too large gives both nil and an error.
    const error = mismatch(decoded.error ? (decoded.value ?? 0) : decoded.value, target);
    if (error) return { value: null, error };
    if (decoded.value !== null) return decoded;
    return { value: target === ANY_MAP ? new TypedMap(ANY_MAP, null) : new TypedSlice(ANY_SLICE, null), error };
  });
}

function mismatch(value: Value, target: GoType): string | undefined {
  if (value === null || (target === ANY_MAP ? value instanceof Map : Array.isArray(value))) return undefined;
  const collection = Array.isArray(value) ? 'array' : 'object';
  const kind = typeof value === 'object' ? collection : typeof value === 'boolean' ? 'bool' : typeof value;
  return `json: cannot unmarshal ${kind} into Go value of type ${target.name}`;
}

function asMap({ value, error }: Decoded): Value {
  const map = value instanceof Map ? value : new Map<string, Value>();
  return error ? map.set('Error', error) : map;
}

function asList({ value, error }: Decoded): Value {
  return error ? [error] : (value ?? []);
}

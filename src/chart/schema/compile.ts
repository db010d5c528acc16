import { isObject, type JsonObject } from '../../base/json.ts';
import { allocate, COST, spend } from '../../go/budget.ts';
import { arrayRules, objectRules, withUnevaluated } from './collections.ts';
import { descend, type Located, type SchemaDocuments } from './document.ts';
import { logicRules } from './logic.ts';
import { compilePattern } from './pattern.ts';
import { type Keywords, type Rule, readText } from './rule.ts';
import { numberRules, stringRules, valueRules } from './scalars.ts';

type Family = (keywords: Keywords) => Iterable<Rule>;

/** Schemas inside schemas while one value is checked. Only a reference that loops gets this deep. */
const MAX_DEPTH = 400;

const FAMILY_KEYWORDS: [Family, string][] = [
  [valueRules, 'type const enum'],
  [numberRules, 'minimum maximum exclusiveMinimum exclusiveMaximum multipleOf'],
  [stringRules, 'minLength maxLength pattern format'],
  [objectRules, 'required properties patternProperties additionalProperties minProperties maxProperties'],
  [objectRules, 'dependencies dependentRequired dependentSchemas propertyNames'],
  [arrayRules, 'items prefixItems minItems maxItems uniqueItems contains'],
  [logicRules, 'allOf anyOf oneOf not if'],
];

const allowAll: Rule = () => {};
const allowNothing: Rule = (_value, place, faults) => {
  faults.push({ place, problem: 'is not allowed by the schema' });
};

/** Compiles every schema that the root can reach, so a fault in one is found whatever the values are. */
class Compiler {
  readonly #documents: SchemaDocuments;
  readonly #families = new Map(
    FAMILY_KEYWORDS.flatMap(([family, names]) => names.split(' ').map((name) => [name, family] as const)),
  );
  readonly #compiled = new Map<JsonObject, Rule>();
  /** A queue instead of recursion: references may loop, and may chain deeper than the stack goes. */
  readonly #pending: (() => void)[] = [];
  #depth = 0;

  constructor(documents: SchemaDocuments) {
    this.#documents = documents;
  }

  compile(): Rule {
    const root = this.#rule(this.#documents.root);
    for (const finish of this.#pending) finish();
    this.#pending.length = 0;
    return (value, place, faults) => {
      this.#depth = 0;
      root(value, place, faults);
    };
  }

  #rule(located: Located): Rule {
    const { schema, pointer } = located;
    if (typeof schema === 'boolean') return schema ? allowAll : allowNothing;
    if (!isObject(schema)) throw this.#documents.invalid(pointer, 'must be a schema: an object, true or false');
    let rule = this.#compiled.get(schema);
    if (!rule) {
      let body = allowAll;
      this.#pending.push(() => {
        body = this.#body(located, schema);
      });
      rule = (value, place, faults, covered) => {
        if (++this.#depth > MAX_DEPTH)
          throw this.#documents.invalid(
            pointer,
            `refers to itself, or passed the nesting limit of ${MAX_DEPTH} levels`,
          );
        const before = faults.length;
        body(value, place, faults, covered);
        if (faults.length > before) allocate((faults.length - before) * COST.entry);
        this.#depth--;
      };
      this.#compiled.set(schema, rule);
    }
    return rule;
  }

  #keywords(located: Located, schema: JsonObject): Keywords {
    const invalid: Keywords['invalid'] = (keyword, problem) =>
      this.#documents.invalid(`${located.pointer}/${keyword}`, problem);
    return {
      schema,
      draft: located.draft,
      invalid,
      rule: (...keys) => this.#rule(descend(located, ...keys)),
      pattern(keyword, source) {
        const matches = compilePattern(source);
        if (matches) return matches;
        throw invalid(keyword, `is not a Go regular expression, which has no look-around or back-references`);
      },
    };
  }

  #body(located: Located, schema: JsonObject): Rule {
    const keywords = this.#keywords(located, schema);
    const rules: Rule[] = [];
    const families: Family[] = [];
    for (const keyword in schema) {
      const family = this.#families.get(keyword);
      if (family && !families.includes(family)) families.push(family);
      if (keyword === '$ref' || (located.draft >= 2019 && (keyword === '$dynamicRef' || keyword === '$recursiveRef')))
        rules.push(this.#rule(this.#documents.resolve(readText(keywords, keyword) ?? '', located)));
    }
    if (located.draft >= 2019 || rules.length === 0) {
      for (const family of families) for (const rule of family(keywords)) rules.push(rule);
    } else if (located.draft > 4 && schema.const !== undefined) {
      // Before 2019, whatever stands beside a reference is ignored. Helm's validator makes this one exception.
      rules.push(...valueRules({ ...keywords, schema: { const: schema.const } }));
    }
    return withUnevaluated(keywords, (value, place, faults, covered) => {
      spend(1 + rules.length);
      for (const rule of rules) rule(value, place, faults, covered);
    });
  }
}

export function compileSchema(documents: SchemaDocuments): Rule {
  return new Compiler(documents).compile();
}

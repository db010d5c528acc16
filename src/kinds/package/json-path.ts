import { DavitError } from '../../base/error.ts';
import { isObject, type Json, stringifyJson, valueAt } from '../../base/json.ts';

const step =
  /\.(?<field>(?:[^.[\]\\\s]|\\.)+)|\[(?:(?<index>-?\d+|\*)|(?<quote>['"])(?<key>.*?)\k<quote>|\?\(\s*@(?<left>[^=!\s]*)\s*(?<sign>==|!=)\s*(?<right>"[^"]*"|'[^']*'|[^\s)]+)\s*\))\]/y;

function childrenOf(value: Json): Json[] {
  return Array.isArray(value) ? value : isObject(value) ? Object.values(value) : [];
}

function follow(
  value: Json,
  { field, index, key, left = '', sign, right = '' }: Record<string, string | undefined>,
): Json[] {
  if (field === '*' || index === '*') return childrenOf(value);
  if (sign) {
    const wanted = right.replace(/^(['"])(.*)\1$/, '$2');
    const isWanted = (found: Json): boolean => (typeof found === 'string' ? found : stringifyJson(found)) === wanted;
    return childrenOf(value).filter((item) =>
      queryPath(item, left).some((found) => isWanted(found) === (sign === '==')),
    );
  }
  const name = (field ?? key ?? '').replace(/\\(.)/g, '$1');
  const child = index === undefined ? valueAt(value, name) : Array.isArray(value) ? value.at(Number(index)) : undefined;
  return child === undefined ? [] : [child];
}

/** Kubernetes' JSONPath, as far as it can pick one value: fields, indexes, `*`, and filters with `==` or `!=`. */
export function queryPath(root: Json, path: string): Json[] {
  const steps = path
    .trim()
    .replace(/^\{(.*)\}$/s, '$1')
    .trim()
    .replace(/^\$/, '');
  let found = [root];
  for (let at = 0; at < steps.length; ) {
    step.lastIndex = at;
    const match = step.exec(steps);
    if (!match) throw new DavitError('invalid-package', `cannot follow the path ${path} from ${steps.slice(at)}`);
    at += match[0].length;
    found = found.flatMap((value) => follow(value, match.groups ?? {}));
  }
  return found;
}

import { randomUUID } from 'node:crypto';
import { type Json, tryParseJson } from '../../base/json.ts';
import { fromJson } from '../../go/value.ts';
import { TemplateSet } from '../../template/template-set.ts';

/** A literal, a comment, or a mark or word that matters. No two alternatives can match the same text. */
const token = /"(?:[^"\\\n]|\\.)*"?|`[^`]*`?|'(?:[^'\\\n]|\\.)*'?|\/\*[^]*?(?:\*\/|$)|(?:\s-)?\}\}|[$.\w]+/g;
const printsNothing = /^\s*(\/\*|(if|else|end|range|with|define|block|template|break|continue)\b|\$\w*\s*:?=)/;

/** Makes each action print its result in base64 between two marks, so that it can be told from the template's text. */
function markActions(template: string, mark: string): string {
  let marked = '';
  let at = 0;
  for (let open = template.indexOf('{{'); open >= 0; open = template.indexOf('{{', at)) {
    const start = open + (/^-\s/.test(template.slice(open + 2, open + 4)) ? 4 : 2);
    token.lastIndex = start;
    let found = token.exec(template);
    while (found && !/^(\s-)?\}\}$/.test(found[0])) found = token.exec(template);
    if (!found) break;
    const body = template.slice(start, found.index).replace(token, (word) => (word === 'base64' ? 'b64enc' : word));
    const ending = printsNothing.test(body) ? '' : ` | print | b64enc | printf "${mark}%s${mark}"`;
    marked += template.slice(at, start) + body + ending + found[0];
    at = found.index + found[0].length;
  }
  return marked + template.slice(at);
}

/**
 * The JSON that a `valueTemplate` gives for a value, or undefined if it gives none. What an action prints between quotes
 * is escaped. Elsewhere it is one value, or else text. So no value can change the shape around it.
 */
export function fillTemplate(template: string, value: Json): Json | undefined {
  const mark = `<${randomUUID()}>`;
  const set = new TemplateSet();
  set.add('valueTemplate', Buffer.from(markActions(template, mark)));
  let json = '';
  let isInString = false;
  for (const [index, part] of set.execute('valueTemplate', fromJson(value)).split(mark).entries()) {
    if (index % 2 === 0) {
      for (const [sign] of part.matchAll(/\\.|"/g)) if (sign === '"') isInString = !isInString;
      json += part;
      continue;
    }
    const text = Buffer.from(part, 'base64').toString();
    if (isInString) json += JSON.stringify(text).slice(1, -1);
    else json += tryParseJson(text) === undefined ? JSON.stringify(text) : text;
  }
  return tryParseJson(json);
}

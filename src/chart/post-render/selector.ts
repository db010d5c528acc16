import { type Json, valueAt } from '../../base/json.ts';
import { patchError } from './error.ts';

type Requirement = (labels: Json | undefined) => boolean;

const key = '[A-Za-z0-9][\\w./-]*';
const value = '[\\w.-]*';
const presence = new RegExp(`^(!?)\\s*(${key})$`);
const comparison = new RegExp(`^(${key})\\s*(==|=|!=|<|>)\\s*(${value})$`);
const membership = new RegExp(`^(${key})\\s+(in|notin)\\s*\\(([\\w.,\\s-]*)\\)$`);

function textAt(labels: Json | undefined, name: string): string | undefined {
  const found = valueAt(labels, name);
  if (found === undefined) return undefined;
  return typeof found === 'object' ? '' : String(found);
}

const integer = (text: string | undefined): number => (/^-?\d+$/.test(text ?? '') ? Number(text) : Number.NaN);

function parseRequirement(text: string): Requirement {
  const [, negation, present] = presence.exec(text) ?? [];
  if (present) return (labels) => (textAt(labels, present) === undefined) === (negation === '!');

  const [, name, operator, operand = ''] = comparison.exec(text) ?? membership.exec(text) ?? [];
  if (name === undefined || ((operator === '<' || operator === '>') && Number.isNaN(integer(operand))))
    throw patchError('must be terms such as a=b, a!=b, a in (b,c), a notin (b,c), a or !a, joined by commas');
  if (operator === '<') return (labels) => integer(textAt(labels, name)) < integer(operand);
  if (operator === '>') return (labels) => integer(textAt(labels, name)) > integer(operand);
  const values = new Set<string | undefined>(operand.split(',').map((item) => item.trim()));
  const wanted = operator !== '!=' && operator !== 'notin';
  return (labels) => values.has(textAt(labels, name)) === wanted;
}

/** Compiles a Kubernetes label selector into a test of a map of labels or annotations. */
export function parseSelector(text: string): Requirement {
  if (text.trim() === '') return () => true;
  const requirements = text.split(/,(?![^(]*\))/).map((term) => parseRequirement(term.trim()));
  return (labels) => requirements.every((holds) => holds(labels));
}

import { TemplateSet } from '../template/template-set.ts';

/** The release name that `--name-template` gives. */
export function nameFromTemplate(template: string): string {
  const set = new TemplateSet();
  set.add('--name-template', Buffer.from(template));
  return set.execute('--name-template', undefined);
}

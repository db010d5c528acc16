import * as z from 'zod';
import { duration } from '../../spec/fields.ts';
import { fieldsOf, opaque, optionsOf, type Place } from '../foreign-object.ts';
import type { Actions } from './actions.ts';

const word = z.string();
const target = optionsOf({
  group: word,
  version: word,
  kind: word,
  name: word,
  namespace: word,
  labelSelector: word,
  annotationSelector: word,
});

/** What Flux checks once a release is deployed. */
export const checkFields = {
  test: optionsOf({ enable: z.boolean(), ignoreFailures: z.boolean(), timeout: duration, filters: opaque }),
  driftDetection: optionsOf({
    mode: z.enum(['enabled', 'warn', 'disabled']),
    ignore: z.array(fieldsOf({ paths: z.array(word), target })),
  }),
};

type Checks = z.output<z.ZodObject<typeof checkFields>>;

export function runsTests({ test, install, upgrade }: Checks & Actions, place: Place): boolean {
  if (!test?.enable) return false;
  const [onInstall, onUpgrade] = [install, upgrade].map(
    (action) => action?.remediation?.ignoreTestFailures ?? test.ignoreFailures ?? false,
  );
  if (onInstall !== onUpgrade) place.at('test').refuse('ignoreTestFailures must be the same for install and upgrade');
  else if (onInstall)
    place.at('test').warn('decides nothing, since failures are ignored, so it is left to `davit test`');
  else
    place
      .at('test')
      .refuseAny(test, { filters: 'every test runs, so remove it, or run `davit test --filter` yourself' });
  return !onInstall;
}

export function driftOf({ driftDetection = {} }: Checks, place: Place) {
  const { mode, ignore = [] } = driftDetection;
  const exempt = ignore.map(({ paths, target = {} }, index) => {
    const rule = place.at('driftDetection', 'ignore', index);
    const advice = 'write a rule for each kind and name, in full';
    const ifPattern = (text = ''): string | undefined => (/^[\w.:-]*$/.test(text) ? undefined : advice);
    rule.at('target').refuseAny(target, {
      // Without a kind, leaving these out would stretch the rule to every object.
      group: target.kind ? undefined : advice,
      version: target.kind ? undefined : advice,
      kind: ifPattern(target.kind),
      name: ifPattern(target.name),
      namespace: advice,
      labelSelector: advice,
      annotationSelector: advice,
    });
    if (paths.includes('')) rule.at('paths').refuse('in place of the whole object, name its fields, such as /spec');
    return { kind: target.kind || undefined, name: target.name || undefined, paths: paths.filter(Boolean) };
  });
  const isLeft = mode === 'warn' || mode === 'disabled';
  if (!isLeft && exempt.length === 0) return undefined;
  return { mode: isLeft ? ('report' as const) : undefined, exempt: exempt.filter(({ paths }) => paths.length > 0) };
}

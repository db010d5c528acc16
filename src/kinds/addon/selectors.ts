import { compileRegexp } from '../../go/regexp.ts';
import {
  type AddonResource,
  type AddonSettings,
  type AddonSpec,
  type Selector,
  skipRequirementsAnnotation,
} from '../../spec/addon.ts';
import { listWords } from '../../spec/fields.ts';

/** The text that each key of a selector stands for. */
export type ClusterFacts = Record<Selector['key'], string>;

/** Without a server to report it, `major.minor` is read from the full version. */
export function factsOf(gitVersion: string, provider = '', reported?: string): ClusterFacts {
  const KubeVersion = reported ?? /\d+\.\d+/.exec(gitVersion)?.[0] ?? '';
  return { KubeGitVersion: gitVersion, KubeVersion, KubeProvider: provider };
}

function holds({ key, operator, values }: Selector, facts: ClusterFacts): boolean {
  const matches = (value: string): boolean =>
    operator.endsWith('Regex') ? compileRegexp(value).test(facts[key]) : facts[key].includes(value);
  return values.some(matches) !== operator.startsWith('DoesNot');
}

const demands: Record<Selector['operator'], string> = {
  Contains: 'contain',
  DoesNotContain: 'not contain',
  MatchRegex: 'match',
  DoesNotMatchRegex: 'not match',
};

/** In words, the requirements that the cluster fails and the annotation does not waive. */
export function unmetRequirements({ metadata, spec }: AddonResource, facts: ClusterFacts): string | undefined {
  if (metadata.annotations?.[skipRequirementsAnnotation] === 'true') return undefined;
  const describe = ({ key, operator, values }: Selector): string =>
    `${key} is "${facts[key]}", and must ${demands[operator]} ${listWords(values, 'or') || 'one of no values'}`;
  return (
    spec.requirements
      .filter((selector) => !holds(selector, facts))
      .map(describe)
      .join('; ') || undefined
  );
}

export interface Choice {
  /** Absent if the settings are the resource's own, or if no profile fits. */
  profile?: string;
  settings: AddonSettings;
}

export function chooseSettings({ settings, profiles }: AddonSpec, facts: ClusterFacts): Choice {
  if (settings) return { settings };
  const fitting = profiles.filter(({ selectors }) => selectors.every((selector) => holds(selector, facts)));
  const chosen = fitting.find(({ selectors }) => selectors.length > 0) ?? fitting[0];
  return { profile: chosen?.name, settings: chosen?.settings ?? {} };
}

import { isIP } from 'node:net';
import { isDomainName } from '../../../base/names.ts';
import { listWords } from '../../../spec/fields.ts';
import { isBooleanWord, patternFault } from '../../package/settings.ts';
import type { AppSetting, SettingType } from '../../../source/catalog/olares-settings.ts';

const typeRules: Partial<Record<SettingType, [accepts: (text: string) => boolean, words: string]>> = {
  int: [(text) => /^[-+]?\d{1,18}$/.test(text), 'a whole number'],
  bool: [isBooleanWord, 'true or false'],
  url: [(text) => URL.canParse(text) && /^[\w+.-]+:\/\/\S+$/.test(text), 'a URL, such as https://example.com'],
  ip: [(text) => isIP(text) !== 0, 'an IP address'],
  domain: [isDomainName, 'a domain name'],
  email: [
    (text) => /^[^\s@]+@[^@]+$/.test(text) && isDomainName(text.slice(text.indexOf('@') + 1)),
    'an email address',
  ],
};

export function choicesIn({ multiSelect, splitter }: AppSetting, text: string): string[] {
  return multiSelect ? text.split(splitter) : [text];
}

/**
 * Why a setting cannot hold this text, which is not empty. The words go on from its name, and never repeat the text.
 * `allowed` is empty if any value will do.
 */
export function appSettingFault(setting: AppSetting, text: string, allowed: readonly string[]): string | undefined {
  const [accepts, words] = typeRules[setting.type] ?? [];
  const choices = choicesIn(setting, text);
  if (accepts && !choices.every((choice) => accepts(choice))) return `must be ${words}`;
  if (allowed.length === 0 || choices.every((choice) => allowed.includes(choice)))
    return patternFault(text, setting.regex);
  const quoted = allowed.map((value) => JSON.stringify(value));
  return setting.multiSelect
    ? `must be one or more of ${listWords(quoted, 'and')}, joined by ${JSON.stringify(setting.splitter)}`
    : `must be ${listWords(quoted, 'or')}`;
}

import { randomInt } from 'node:crypto';

const letters = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
const length = 40;

/** Charts paste it unquoted into URLs and YAML, so it has only letters and digits, and a letter first. */
export function generatePassword(): string {
  const pick = (signs: string): string => signs.charAt(randomInt(signs.length));
  return Array.from({ length }, (_, index) => pick(index === 0 ? letters : `${letters}0123456789`)).join('');
}

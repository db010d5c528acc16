import { InvalidArgumentError } from 'commander';
import type { Address } from '../../controller/endpoints.ts';

export function parseAddress(text: string): Address {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) throw new InvalidArgumentError('Write it as :8080 or 127.0.0.1:8080.');
  return { host: host || undefined, port: Number(port) };
}

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0 to 65535.');
}

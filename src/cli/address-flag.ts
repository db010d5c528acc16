import { InvalidArgumentError } from 'commander';
import type { Address } from '../controller/endpoints.ts';

export function parseAddress(text: string): Address {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) throw new InvalidArgumentError('Write it as :8080 or 127.0.0.1:8080.');
  return { host: host || undefined, port: Number(port) };
}

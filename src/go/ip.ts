/** Go's `net.ParseIP`: four bytes for the dotted form, sixteen for IPv6, undefined for anything else. */
export function parseIp(text: string): number[] | undefined {
  if (text.length > 45) return undefined;
  return text.includes(':') ? parseIpv6(text) : parseIpv4(text);
}

function parseIpv4(text: string): number[] | undefined {
  const parts = text.split('.');
  const valid = parts.length === 4 && parts.every((part) => /^(?:0|[1-9]\d*)$/.test(part) && Number(part) < 256);
  return valid ? parts.map(Number) : undefined;
}

function parseIpv6(text: string): number[] | undefined {
  const halves = text.split('::').map((half) => (half === '' ? [] : half.split(':')));
  const [head = [], tail] = halves.map((groups, half) =>
    groups.flatMap((group, index) => {
      if (/^[\da-f]{1,4}$/i.test(group)) return [...Buffer.from(group.padStart(4, '0'), 'hex')];
      const isLast = half === halves.length - 1 && index === groups.length - 1;
      return (isLast && parseIpv4(group)) || [-1];
    }),
  );
  const missing = 16 - head.length - (tail?.length ?? 0);
  if (halves.length > 2 || (tail ? missing < 2 : missing !== 0)) return undefined;
  const bytes = [...head, ...Array.from({ length: missing }, () => 0), ...(tail ?? [])];
  return bytes.includes(-1) ? undefined : bytes;
}

import { isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { DavitError } from './error.ts';
import type { Address } from './proxy-choice.ts';

function refusal(proxy: URL, why: string): DavitError {
  return new DavitError('proxy-refused', `the proxy at ${proxy.host} ${why}`, {
    hint: "Check the proxy's address and credentials, or exempt the host with NO_PROXY.",
  });
}

/** Waits until `lengthOf` can tell the length of the proxy's message, and leaves whatever follows it unread. */
function readMessage(socket: Socket, proxy: URL, lengthOf: (bytes: Buffer) => number | undefined): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let bytes = Buffer.alloc(0);
    const onClose = (): void => reject(socket.errored ?? new Error(`the proxy at ${proxy.host} hung up`));
    const onReadable = (): void => {
      for (let chunk = socket.read(); chunk; chunk = socket.read()) bytes = Buffer.concat([bytes, chunk]);
      const length = lengthOf(bytes) ?? Infinity;
      if (bytes.length < length) {
        if (bytes.length > 65_536) reject(refusal(proxy, 'does not speak its protocol'));
        return;
      }
      socket.off('readable', onReadable).off('close', onClose);
      if (bytes.length > length) socket.unshift(bytes.subarray(length));
      resolve(bytes.subarray(0, length));
    };
    socket.on('readable', onReadable).on('close', onClose);
  });
}

/** The value of the Proxy-Authorization header, if the proxy's URL holds credentials. */
export function proxyAuthorization(proxy: URL): string | undefined {
  if (!proxy.username && !proxy.password) return undefined;
  return `Basic ${Buffer.from(`${unescape(proxy.username)}:${unescape(proxy.password)}`).toString('base64')}`;
}

async function askHttpProxy(socket: Socket, proxy: URL, { host, port }: Address): Promise<void> {
  const authority = isIP(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`;
  const authorization = proxyAuthorization(proxy);
  const login = authorization ? `Proxy-Authorization: ${authorization}\r\n` : '';
  socket.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${login}\r\n`);
  const head = await readMessage(socket, proxy, (bytes) => {
    const end = bytes.indexOf('\r\n\r\n');
    return end < 0 ? undefined : end + 4;
  });
  const status = /^HTTP\/1\.\d (\d{3})/.exec(head.toString('latin1'))?.[1];
  if (status?.startsWith('2')) return;
  const why = `answered ${status ? `HTTP ${status}` : 'in another protocol'} when asked for ${authority}`;
  // A 5xx says that the target is down for now, which is an ordinary failure to connect.
  throw status?.startsWith('5') ? new Error(`the proxy at ${proxy.host} ${why}`) : refusal(proxy, why);
}

const socks = { version: 5, noLogin: 0, passwordLogin: 2, connect: 1, ipv4: 1, name: 3, ipv6: 4, notAllowed: 2 };

function withLength(text: string): number[] {
  const bytes = Buffer.from(text);
  return [bytes.length, ...bytes];
}

function socksReplyLength(bytes: Buffer): number | undefined {
  if (bytes.length < 5) return undefined;
  const address = bytes[3] === socks.ipv4 ? 4 : bytes[3] === socks.ipv6 ? 16 : 1 + bytes.readUInt8(4);
  return 4 + address + 2;
}

/** RFC 1928, with the login of RFC 1929. As in Go, the proxy resolves the name, for `socks5:` too. */
async function askSocksProxy(socket: Socket, proxy: URL, { host, port }: Address): Promise<void> {
  const logins = proxy.username ? [socks.noLogin, socks.passwordLogin] : [socks.noLogin];
  socket.write(Buffer.from([socks.version, logins.length, ...logins]));
  const [version, login] = await readMessage(socket, proxy, () => 2);
  if (version !== socks.version) throw refusal(proxy, 'does not speak SOCKS5');
  if (!logins.some((offered) => offered === login)) throw refusal(proxy, 'wants a login');
  if (login === socks.passwordLogin) {
    socket.write(Buffer.from([1, ...withLength(unescape(proxy.username)), ...withLength(unescape(proxy.password))]));
    if ((await readMessage(socket, proxy, () => 2))[1] !== 0) throw refusal(proxy, 'refused the login');
  }
  const address = isIP(host) === 4 ? [socks.ipv4, ...host.split('.').map(Number)] : [socks.name, ...withLength(host)];
  socket.write(Buffer.from([socks.version, socks.connect, 0, ...address, port >> 8, port & 255]));
  const [, outcome] = await readMessage(socket, proxy, socksReplyLength);
  if (outcome === socks.notAllowed) throw refusal(proxy, `does not allow ${host}:${port}`);
  if (outcome !== 0) throw new Error(`the proxy at ${proxy.host} cannot reach ${host}:${port}`);
}

/** Turns a connection to a proxy into one to the target. */
export function openTunnel(socket: Socket, proxy: URL, target: Address): Promise<void> {
  return (proxy.protocol.startsWith('socks') ? askSocksProxy : askHttpProxy)(socket, proxy, target);
}

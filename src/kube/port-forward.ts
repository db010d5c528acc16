import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Duplex } from 'node:stream';
import { DavitError } from '../base/error.ts';
import type { Call, Transport } from './transport.ts';

// Kubernetes forwards a port over a WebSocket (RFC 6455). A message's first byte is its channel, and each channel
// begins with the port's number.

const opcodes = { continuation: 0, binary: 2, close: 8, ping: 9, pong: 10 };
const [dataChannel, errorChannel] = [0, 1];
const portBytes = 2;
const largestPayload = 0xffff;
/** Load balancers drop a connection that stays quiet. */
const pingEveryMs = 20_000;

interface Frame {
  opcode: number;
  payload: Buffer;
  size: number;
}

function encodeFrame(opcode: number, payload: Buffer): Buffer {
  const { length } = payload;
  const sizeField = length < 126 ? [0x80 | length] : [0x80 | 126, length >> 8, length & 0xff];
  const mask = randomBytes(4);
  const masked = payload.map((byte, index) => byte ^ (mask[index & 3] as number));
  return Buffer.concat([Buffer.from([0x80 | opcode, ...sizeField]), mask, masked]);
}

/** Undefined until all of the frame has arrived. */
function decodeFrame(bytes: Buffer): Frame | undefined {
  const short = (bytes[1] ?? 0) & 0x7f;
  const start = { 126: 4, 127: 10 }[short] ?? 2;
  if (bytes.length < start) return undefined;
  const size =
    start + (short === 127 ? Number(bytes.readBigUInt64BE(2)) : short === 126 ? bytes.readUInt16BE(2) : short);
  return bytes.length < size
    ? undefined
    : { opcode: (bytes[0] ?? 0) & 0xf, payload: bytes.subarray(start, size), size };
}

/** The pod's side of the conversation, over a connection that has already switched to WebSocket. */
function forwardedStream(socket: Duplex, action: string): Duplex {
  let pending: Buffer = Buffer.alloc(0);
  let channel: number | undefined;
  const toSkip = [portBytes, portBytes];
  const pings = setInterval(() => socket.write(encodeFrame(opcodes.ping, Buffer.alloc(0))), pingEveryMs).unref();
  const stream = new Duplex({
    read: () => socket.resume(),
    write(chunk: Buffer, _, done) {
      const frames: Buffer[] = [];
      for (let at = 0; at < chunk.length; at += largestPayload - 1) {
        const part = chunk.subarray(at, at + largestPayload - 1);
        frames.push(encodeFrame(opcodes.binary, Buffer.concat([Buffer.of(dataChannel), part])));
      }
      // What the pod has said before it hung up must still be read.
      socket.write(Buffer.concat(frames), () => done());
    },
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });

  function receive({ opcode, payload }: Frame): void {
    if (opcode === opcodes.ping) return void socket.write(encodeFrame(opcodes.pong, payload));
    if (opcode === opcodes.close) return void socket.end();
    if (opcode === opcodes.pong) return;
    const isFirst = opcode !== opcodes.continuation;
    if (isFirst) channel = payload[0];
    if (channel !== dataChannel && channel !== errorChannel) return;
    const body = payload.subarray(isFirst ? 1 : 0);
    const skipped = Math.min(toSkip[channel] ?? 0, body.length);
    toSkip[channel] = (toSkip[channel] ?? 0) - skipped;
    const content = body.subarray(skipped);
    if (content.length === 0) return;
    if (channel === errorChannel)
      stream.destroy(new DavitError('forward-failed', `cannot ${action}: ${content.toString()}`));
    else if (!stream.push(content)) socket.pause();
  }

  socket.on('data', (chunk: Buffer) => {
    pending = Buffer.concat([pending, chunk]);
    for (let frame = decodeFrame(pending); frame; frame = decodeFrame(pending)) {
      pending = pending.subarray(frame.size);
      receive(frame);
    }
  });
  socket.on('error', (error) => socket.writableEnded || stream.destroy(error));
  socket.on('end', () => socket.end());
  socket.on('close', () => {
    clearInterval(pings);
    stream.push(null);
  });
  return stream;
}

export async function openPortForward(transport: Transport, call: Call): Promise<Duplex> {
  const headers = {
    ...call.headers,
    accept: '*/*',
    connection: 'Upgrade',
    upgrade: 'websocket',
    'sec-websocket-version': '13',
    'sec-websocket-key': randomBytes(16).toString('base64'),
    'sec-websocket-protocol': 'v4.channel.k8s.io',
  };
  const reply = (await transport.stream({ ...call, headers, atMostOnce: true })) as IncomingMessage;
  if (reply.statusCode === 101) return forwardedStream(reply.socket, call.action);
  throw new DavitError('forward-failed', `cannot ${call.action}: ${transport.server} did not switch to WebSocket`);
}

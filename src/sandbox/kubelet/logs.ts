import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:https';
import { messageOf } from '../../base/error.ts';
import type { Kube } from '../../kube/types.ts';
import type { SandboxFolder } from '../folder.ts';
import { nodeAddress } from './node.ts';
import { type Pod, statusOfContainer } from './pod.ts';
import { readScript } from './script.ts';

interface Reply {
  status: number;
  text: string;
}

/** The made-up log of a container, or a real kubelet's reason for having none. */
function containerLog(pod: Pod, name: string, query: URLSearchParams): Reply {
  const container = statusOfContainer(pod, name);
  const subject = `container "${name}" in pod "${pod.metadata.name}"`;
  const previous = query.get('previous') === 'true';
  const run = previous || container?.state.waiting ? container?.lastState : container?.state;
  if (!container || !(run?.running || run?.terminated)) {
    const reason = container?.state.waiting?.reason ?? 'ContainerCreating';
    const text = previous ? `previous terminated ${subject} not found` : `${subject} is waiting to start: ${reason}`;
    return { status: 400, text };
  }
  const script = readScript(pod);
  const lines = [`sandbox: standing in for ${container.image}; no container runs here`];
  if (script.container.name === name && script.log) lines.push(...script.log.replace(/\n$/, '').split('\n'));
  if (run.terminated?.exitCode) lines.push(`sandbox: exiting with code ${run.terminated.exitCode}`);
  const tail = lines.slice(Math.max(0, lines.length - Number(query.get('tailLines') ?? lines.length)));
  return { status: 200, text: tail.map((line) => `${line}\n`).join('') };
}

async function answer(kube: Kube, url: string): Promise<Reply> {
  const { pathname, searchParams } = new URL(url, `https://${nodeAddress}`);
  const [, route, namespace, name, container] = pathname.split('/');
  if (route !== 'containerLogs' || !name || !container) {
    return { status: 501, text: 'no container runs in the sandbox, so its kubelet serves only logs' };
  }
  const pod = await kube.get({ apiVersion: 'v1', kind: 'Pod', namespace, name });
  return pod
    ? containerLog(pod as Pod, container, searchParams)
    : { status: 404, text: `pod "${name}" does not exist` };
}

/** Serves the route behind `pods/log`, on a free port, to the holder of the sandbox's key alone. */
export async function serveLogs(kube: Kube, folder: SandboxFolder): Promise<Server> {
  const cert = readFileSync(folder.certificate);
  const tls = { key: readFileSync(folder.key), cert, ca: cert, requestCert: true, rejectUnauthorized: true };
  const server = createServer(tls, (request, response) => {
    void answer(kube, request.url ?? '')
      .catch((error): Reply => ({ status: 500, text: messageOf(error) }))
      .then(({ status, text }) => response.writeHead(status, { 'content-type': 'text/plain' }).end(text));
  });
  await once(server.listen(0, nodeAddress), 'listening');
  return server;
}

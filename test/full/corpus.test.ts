import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { mapLimited } from '../../src/base/limit.ts';
import { connect } from '../../src/kube/connect.ts';
import { startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { davit, davitPath, helm, helm3, succeed, writeFolder } from '../support/cluster.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';

const corpus = process.env.DAVIT_CORPUS;
if (!corpus) throw new Error('set DAVIT_CORPUS to the folder that holds charts/*.tgz');
const archiveOf = (name) => join(corpus, 'charts', `${name}.tgz`);
const names = (text) => text.trim().split(/\s+/);

const deployed = names(`
  bitnami-postgresql bitnami-redis prom-kube-prometheus-stack cert-manager ingress-nginx argo-cd
  argo-events bitnami-apache bitnami-cassandra bitnami-consul bitnami-etcd bitnami-external-dns bitnami-fluent-bit
  bitnami-ghost bitnami-haproxy bitnami-keycloak bitnami-kube-state-metrics bitnami-mariadb bitnami-memcached
  bitnami-minio bitnami-mongodb bitnami-nats bitnami-nginx bitnami-rabbitmq bitnami-wordpress bitnami-zookeeper
  gcomm-grafana gcomm-tempo grafana-promtail grafana-rollout-operator podinfo prom-alertmanager prometheus
  prometheus-blackbox-exporter prometheus-pushgateway stable-coredns stable-docker-registry stable-mysql
  stable-redis-ha traefik`);
const installers = { 'bitnami-mysql': helm3, 'stable-minio': helm3, 'bitnami-gitea': helm, 'bitnami-spark': helm };

/** Each release has a namespace of its own name. */
function resourcesOf(charts, values = {}) {
  const resources = charts.map((name) => ({
    apiVersion: 'davit.dev/v1alpha1',
    kind: 'Release',
    metadata: { name, namespace: name },
    spec: { chart: { path: archiveOf(name) }, values },
  }));
  return join(writeFolder({ 'all.yaml': resources.map((item) => JSON.stringify(item)).join('\n---\n') }), 'all.yaml');
}

// These charts make cluster-wide objects under fixed names, so they get a cluster of their own.
const directory = writeFolder();
let kubeconfig;
let kube;
let proxy;
beforeAll(async () => {
  ({ kubeconfig } = await startSandbox({ directory, davit: davitPath, env: process.env }));
  kube = await connect({ kubeconfig, env: {} });
  proxy = await startFaultProxy(kubeconfig);
});
afterAll(async () => {
  kube?.close();
  await proxy?.close();
  await stopSandbox(directory);
});

const run = (tool, ...args) => succeed(tool(args, { kubeconfig }));
const helmJson = async (...args) => JSON.parse(await run(helm, ...args, '-o', 'json'));
const statusesOf = async (name) => (await helmJson('history', name, '-n', name)).map(({ status }) => status);

async function writesOfApply(file) {
  proxy.requests.length = 0;
  await succeed(davit(['apply', '-f', file], { kubeconfig: proxy.kubeconfig }));
  return proxy.writes().map(({ method, path }) => `${method} ${path}`);
}

async function workloadsOf(namespace) {
  const lists = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) =>
    kube.list({ apiVersion: 'apps/v1', kind, namespace }),
  );
  return (await Promise.all(lists)).flatMap(({ items }) => items.map(({ metadata, spec }) => [metadata.uid, spec]));
}

describe('one apply of 40 public charts', () => {
  const file = resourcesOf(deployed);
  beforeAll(() => run(davit, 'apply', '-f', file));

  it('deploys them all, as Helm lists them', async () => {
    const listed = await helmJson('list', '--all-namespaces');
    expect(listed.map(({ name, status, revision }) => `${name} ${status} ${revision}`).sort()).toEqual(
      deployed.map((name) => `${name} deployed 1`).sort(),
    );
    expect(listed).toHaveLength(40);
  });

  it('writes nothing the second time', async () => {
    expect(await writesOfApply(file)).toEqual([]);
  });

  it.each(deployed.slice(0, 6))('lets Helm read, upgrade, roll back and uninstall %s', async (name) => {
    const manifest = await run(helm, 'get', 'manifest', name, '-n', name);
    expect(manifest).toContain('# Source: ');
    expect(await run(helm, 'get', 'all', name, '-n', name)).toContain(manifest.trim());
    const before = await workloadsOf(name);
    const labels = ['commonLabels', 'global.commonLabels', 'global.additionalLabels'].map((key) => `${key}.by=helm`);
    await run(helm, 'upgrade', name, archiveOf(name), '-n', name, '--set', labels.join(), '--skip-schema-validation');
    expect(await workloadsOf(name)).not.toEqual(before);
    await run(helm, 'rollback', name, '1', '-n', name);
    expect(await workloadsOf(name)).toEqual(before);
    expect(await statusesOf(name)).toEqual(['superseded', 'superseded', 'deployed']);
    await run(helm, 'uninstall', name, '-n', name);
    expect(await workloadsOf(name)).toEqual([]);
  });
});

it('adopts what Helm 3 and 4 installed, upgrades it, and hands it back', async () => {
  const charts = Object.keys(installers);
  const each = (work) => mapLimited(charts, 2, work);
  await each((name) => run(installers[name], 'install', name, archiveOf(name), '-n', name, '--create-namespace'));
  const before = await each(workloadsOf);
  const writes = await writesOfApply(resourcesOf(charts));
  expect(writes.filter((write) => !write.includes('/secrets/sh.helm.release.v1.'))).toEqual([]);
  expect(await each(statusesOf)).toEqual(charts.map(() => ['deployed']));

  await run(davit, 'apply', '-f', resourcesOf(charts, { podAnnotations: { by: 'davit' } }));
  await each(async (name) => {
    const values = 'podAnnotations.by=helm';
    await run(helm, 'upgrade', name, archiveOf(name), '-n', name, '--set', values, '--server-side=true');
    await run(helm, 'rollback', name, '2', '-n', name);
    expect(await statusesOf(name)).toEqual(['superseded', 'superseded', 'superseded', 'deployed']);
  });
  expect((await each(workloadsOf)).flat().map(([uid]) => uid)).toEqual(before.flat().map(([uid]) => uid));
});

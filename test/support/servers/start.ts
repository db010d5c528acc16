import { once } from 'node:events';
import { mkdirSync, readFileSync, renameSync } from 'node:fs';
import { connect as dial } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import { connect as connectNats } from '@nats-io/transport-node';
import { MongoClient } from 'mongodb';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { textAt } from '../../../src/base/json.ts';
import type { ServerType } from '../../../src/kinds/app/middleware/types.ts';
import type { Kube, KubeObject } from '../../../src/kube/types.ts';
import { choosePort } from '../../../src/sandbox/control-plane.ts';
import { basic } from '../chart-servers.ts';
import { certificateFor, key } from '../stub-api.ts';
import { condaPrefix, debianProgram, Workplace } from './launch.ts';
import { startSecurityFront } from './search-front.ts';

export const host = '127.0.0.1';
export const admin = { username: 'admin', password: "Adm1n's-secret&pass" };
/** The name in every server's certificate. */
export const certifiedName = 'server.test';

/** Where an API server has the Platform's Secrets. */
export interface Home {
  kube: Kube;
  namespace: string;
}

interface Reach {
  port: number;
  adminPort?: number;
  /** Where Davit's side of it speaks TLS. */
  tlsPort: number;
  /** Where the search server speaks as OpenSearch. */
  openSearchPort?: number;
  /** Where its engine listens, with no security. */
  enginePort?: number;
  /** What Davit has written for NATS. */
  readAccounts?: () => Promise<string>;
}

export interface RealServer extends Reach {
  /** For the Platform's `spec.middleware.<type>`. Its Secret, which also has `ca.crt`, has been created. */
  platform: { host: string; port: number; adminPort?: number; adminSecret: { name: string }; jetStream?: boolean };
  place: Workplace;
  stop(): Promise<void>;
}

type Starter = (
  place: Workplace,
  port: number,
  home: Home & { name: string; atStop: (() => unknown)[] },
) => Promise<Reach>;

function tlsFiles(place: Workplace): { cert: string; key: string } {
  return { cert: place.write('cert.pem', certificateFor(certifiedName)), key: place.write('key.pem', key) };
}

async function answers(url: string): Promise<void> {
  const reply = await fetch(url, { headers: { authorization: basic(admin.username, admin.password) } });
  if (!reply.ok) throw new Error(`${url} answered ${reply.status}: ${await reply.text()}`);
}

const postgres: Starter = async (place, port) => {
  const bin = debianProgram('/usr/lib/postgresql/15/bin', 'postgresql-15');
  const password = place.write('password', admin.password);
  await place.run(`${bin}/initdb`, [
    '-D',
    'data',
    '-N',
    '-U',
    admin.username,
    '--pwfile',
    password,
    '-A',
    'scram-sha-256',
  ]);
  const { cert, key } = tlsFiles(place);
  const settings = { listen_addresses: host, port, unix_socket_directories: '', fsync: 'off', log_statement: 'all' };
  const all = Object.entries({ ...settings, ssl: 'on', ssl_cert_file: cert, ssl_key_file: key });
  const server = place.start(`${bin}/postgres`, ['-D', 'data', ...all.flatMap((pair) => ['-c', pair.join('=')])]);
  await place.until(server, async () => {
    const client = new pg.Client({ host, port, user: admin.username, password: admin.password, database: 'postgres' });
    await client.connect();
    await client.end();
  });
  return { port, tlsPort: port };
};

async function serveMysql(place: Workplace, port: number, program: string, flags: string[]): Promise<Reach> {
  const { cert, key } = tlsFiles(place);
  const user = `'${admin.username}'@'%'`;
  const init = `CREATE USER ${user} IDENTIFIED BY ${mysql.escape(admin.password)};\nGRANT ALL ON *.* TO ${user} WITH GRANT OPTION;\n`;
  const server = place.start(program, [
    ...flags,

    `--port=${port}`,
    `--bind-address=${host}`,
    `--socket=${place.folder}/socket`,
    `--pid-file=${place.folder}/pid`,

    `--init-file=${place.write('init.sql', init)}`,
    `--ssl-cert=${cert}`,
    `--ssl-key=${key}`,
    '--skip-name-resolve',
    '--innodb-flush-log-at-trx-commit=0',
  ]);
  await place.until(server, async () => {
    await (
      await mysql.createConnection({
        host,
        port,
        user: admin.username,
        password: admin.password,
        allowPublicKeyRetrieval: true,
      })
    ).end();
  });
  return { port, tlsPort: port };
}

const mysqlServer: Starter = async (place, port) => {
  const program = `${await condaPrefix('mysql-server=9.6')}/bin/mysqld`;
  const flags = ['--no-defaults', `--datadir=${place.folder}/data`, '--skip-log-bin', '--auto-generate-certs=OFF'];
  await place.run(program, [...flags, '--initialize-insecure']);
  return serveMysql(place, port, program, [...flags, '--mysqlx=OFF']);
};

const mariadb: Starter = async (place, port) => {
  const program = debianProgram('/usr/sbin/mariadbd', 'mariadb-server-core');
  const flags = ['--no-defaults', `--datadir=${place.folder}/data`];
  await place.run('/usr/bin/mariadb-install-db', [...flags, '--skip-test-db', '--skip-name-resolve', '--force']);
  return serveMysql(place, port, program, flags);
};

const mongodb: Starter = async (place, port) => {
  const pem = place.write('both.pem', `${certificateFor(certifiedName)}${key}`);
  const server = place.start(`${await condaPrefix('mongodb=8')}/bin/mongod`, [
    '--dbpath',
    place.folder,
    '--bind_ip',
    host,
    '--port',
    `${port}`,
    '--auth',
    '--nounixsocket',
    '--tlsMode',
    'allowTLS',
    '--tlsCertificateKeyFile',
    pem,
    '--tlsCAFile',
    tlsFiles(place).cert,
    '--tlsAllowConnectionsWithoutCertificates',
  ]);
  await place.until(server, async () => {
    const client = new MongoClient(`mongodb://${host}:${port}`, { serverSelectionTimeoutMS: 500 });
    const command = { createUser: admin.username, pwd: admin.password, roles: ['root'] };
    await client
      .db('admin')
      .command(command)
      .finally(() => client.close());
  });
  return { port, tlsPort: port };
};

const minio: Starter = async (place, port, { atStop }) => {
  const program = `${await condaPrefix('minio-server')}/bin/minio`;
  const server = place.start(program, ['server', `${place.folder}/data`, '--address', `${host}:${port}`], {
    MINIO_ROOT_USER: admin.username,
    MINIO_ROOT_PASSWORD: admin.password,
    MINIO_BROWSER: 'off',
    MINIO_UPDATE: 'off',
  });
  await place.until(server, async () => {
    if (!(await fetch(`http://${host}:${port}/minio/health/cluster`)).ok) throw new Error('not ready');
  });
  // It speaks either TLS or plain HTTP, so TLS ends in front of it.
  const front = createTlsServer({ cert: certificateFor(certifiedName), key }, (client) =>
    pipeline(client, dial({ host, port }), client, () => {}),
  );
  const tlsPort = await choosePort();
  await once(front.listen(tlsPort, host), 'listening');
  atStop.push(() => front.close());
  return { port, tlsPort };
};

/** Apps reach it by STOMP, which a test can speak without a library. */
const rabbitmq: Starter = async (place, port) => {
  const prefix = await condaPrefix('rabbitmq-server=4.2');
  const [adminPort, tlsPort, nodePort, epmdPort] = [
    await choosePort(),
    await choosePort(),
    await choosePort(),
    await choosePort(),
  ];
  const { cert, key } = tlsFiles(place);
  const settings = {
    'listeners.tcp': 'none',
    'stomp.listeners.tcp.1': `${host}:${port}`,
    'management.tcp.ip': host,
    'management.tcp.port': adminPort,
    'management.ssl.ip': host,
    'management.ssl.port': tlsPort,
    'management.ssl.certfile': cert,
    'management.ssl.keyfile': key,
    'distribution.listener.interface': host,
    default_user: admin.username,
    default_pass: admin.password,
  };
  const config = Object.entries(settings).map((pair) => `${pair.join(' = ')}\n`);
  // Left to itself the node would start a daemon that outlives it.
  place.start(`${prefix}/bin/epmd`, ['-address', host, '-port', `${epmdPort}`]);
  const server = place.start(`${prefix}/lib/rabbitmq/sbin/rabbitmq-server`, [], {
    PATH: `${prefix}/bin:/usr/bin:/bin`,
    ERL_EPMD_PORT: `${epmdPort}`,
    ERL_EPMD_ADDRESS: host,
    RABBITMQ_NODENAME: 'rabbit@localhost',
    RABBITMQ_DIST_PORT: `${nodePort}`,
    RABBITMQ_CONFIG_FILE: place.write('rabbitmq.conf', config.join('')),
    RABBITMQ_ENABLED_PLUGINS_FILE: place.write('plugins', '[rabbitmq_management,rabbitmq_stomp].'),
    RABBITMQ_MNESIA_BASE: `${place.folder}/data`,
    RABBITMQ_LOG_BASE: place.folder,
    RABBITMQ_LOGS: '-',
    // The script then becomes the server, so that one signal ends it.
    RUNNING_UNDER_SYSTEMD: 'true',
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '+S 1 +sbwt none +sbwtdcpu none +sbwtdio none',
  });
  await place.until(server, () => answers(`http://${host}:${adminPort}/api/health/checks/port-listener/${port}`));
  return { port, adminPort, tlsPort };
};

/** A watch stands in for the kubelet that mounts the Secret, and for the sidecar that tells the server to reload. */
const nats: Starter = async (place, port, { kube, namespace, name, atStop }) => {
  const { cert, key } = tlsFiles(place);
  const file = place.write('accounts.conf', '');
  const config = `listen: ${host}:${port}
    jetstream { store_dir: "${place.folder}/data" }
    tls { cert_file: "${cert}", key_file: "${key}" }
    allow_non_tls: true
    accounts {
      ops: { users: [{ user: ${admin.username}, password: "${admin.password}" }] }
      include ./accounts.conf
    }`;
  const server = place.start(debianProgram('/usr/sbin/nats-server', 'nats-server'), [
    '-c',
    place.write('nats.conf', config),
  ]);
  await place.until(server, async () => {
    await (
      await connectNats({ servers: `${host}:${port}`, user: admin.username, pass: admin.password, tls: null })
    ).close();
  });
  const accountsIn = (secret?: KubeObject) =>
    Buffer.from(textAt(secret, 'data', 'accounts.conf') ?? '', 'base64').toString();
  const mount = (secret: KubeObject): void => {
    const text = accountsIn(secret);
    if (text === readFileSync(file, 'utf8')) return;
    renameSync(place.write('accounts.next', text), file);
    server.kill('SIGHUP');
  };
  const ended = new AbortController();
  const watching = kube.watch(
    { apiVersion: 'v1', kind: 'Secret', namespace, fieldSelector: `metadata.name=${name}` },
    { signal: ended.signal, onList: (secrets) => secrets.forEach(mount), onEvent: ({ object }) => mount(object) },
  );
  atStop.push(
    () => ended.abort(),
    () => watching,
  );
  const readAccounts = async () => accountsIn(await kube.get({ apiVersion: 'v1', kind: 'Secret', namespace, name }));
  return { port, tlsPort: port, readAccounts };
};

/** Neither Debian nor conda-forge has Elasticsearch, or OpenSearch's security plugin. See `startSecurityFront`. */
const elasticsearch: Starter = async (place, enginePort, { atStop }) => {
  const prefix = await condaPrefix('opensearch=3.5');
  const root = `${prefix}/libexec/opensearch`;
  // The package lacks this folder, and the server may not write there.
  mkdirSync(`${root}/plugins`, { recursive: true });
  const settings = {
    'discovery.type': 'single-node',
    'network.host': host,
    'http.port': enginePort,
    'transport.port': await choosePort(),
    'path.data': `${place.folder}/data`,
    'path.logs': place.folder,
    'cluster.routing.allocation.disk.threshold_enabled': false,
  };
  place.write('config/opensearch.yml', JSON.stringify(settings));
  place.write('config/log4j2.properties', readFileSync(`${root}/config/log4j2.properties`, 'utf8'));
  const options = readFileSync(`${root}/config/jvm.options`, 'utf8').replace(/^.*(?:logs\/|-Xm[sx]|PreTouch).*$/gm, '');
  place.write('config/jvm.options', `${options}\n-Xms256m\n-Xmx512m\n-XX:TieredStopAtLevel=1\n`);
  const server = place.start(`${root}/bin/opensearch`, [], {
    OPENSEARCH_JAVA_HOME: `${prefix}/lib/jvm`,
    OPENSEARCH_PATH_CONF: `${place.folder}/config`,
    OPENSEARCH_TMPDIR: place.folder,
  });
  const engine = `http://${host}:${enginePort}`;
  await place.until(server, () => answers(`${engine}/_cluster/health?wait_for_status=yellow`));
  const front = await startSecurityFront(engine, admin, { cert: certificateFor(certifiedName), key });
  atStop.push(front.close);
  return { ...front.ports, enginePort };
};

const starters: Record<ServerType, Starter> = {
  postgres,
  mysql: mysqlServer,
  mariadb,
  mongodb,
  minio,
  rabbitmq,
  nats,
  elasticsearch,
};

/** A real server on loopback, and its admin Secret `<type>-admin`. The first use on a machine may install it. */
export async function startRealServer(type: ServerType, home: Home): Promise<RealServer> {
  const name = `${type}-admin`;
  const stringData = { ...admin, 'ca.crt': certificateFor(certifiedName) };
  await home.kube.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace: home.namespace },
    stringData,
  });
  const place = new Workplace();
  const atStop: (() => unknown)[] = [];
  const stop = async (): Promise<void> => {
    for (const step of atStop) await step();
    await place.close();
  };
  try {
    const ports = await starters[type](place, await choosePort(), { ...home, name, atStop });
    const { port, adminPort } = ports;
    const platform = { host, port, adminPort, adminSecret: { name }, ...(type === 'nats' && { jetStream: true }) };
    return { ...ports, platform, place, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

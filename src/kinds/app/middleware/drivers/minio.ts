import { createCipheriv, pbkdf2Sync, randomBytes } from 'node:crypto';
import { AwsV4Signer } from 'aws4fetch';
import { sha256 } from '../../../../source/digest.ts';
import type { Driver, Link, Login } from '../types.ts';
import { httpTo, parseReply, type Reply, type Request } from './http.ts';

const bucketArn = 'arn:aws:s3:::';

interface Policy {
  Statement?: { Sid?: string; Resource?: string[] }[];
}

/**
 * The admin API takes a new key only sealed with the administrator's: a salt, the cipher's number (2 is PBKDF2 with
 * AES-GCM), a nonce, and a stream of numbered fragments. One fragment holds all that is sent here.
 */
function sealed(text: string, secret: string): Buffer {
  const [salt, nonce] = [randomBytes(32), randomBytes(8)];
  const key = pbkdf2Sync(secret, salt, 8192, 32, 'sha256');
  const fragment = (number: number, associated: Buffer, content: string): Buffer => {
    const cipher = createCipheriv('aes-256-gcm', key, Buffer.concat([nonce, Buffer.of(number, 0, 0, 0)])).setAAD(
      associated,
    );
    return Buffer.concat([cipher.update(content), cipher.final(), cipher.getAuthTag()]);
  };
  const isLast = Buffer.of(0x80);
  const opening = fragment(0, Buffer.alloc(0), '');
  return Buffer.concat([salt, Buffer.of(2), nonce, fragment(1, Buffer.concat([isLast, opening]), text)]);
}

function policyOf(mark: string, buckets: readonly string[]): object {
  const resources = buckets.flatMap((name) => [`${bucketArn}${name}`, `${bucketArn}${name}/*`]);
  return {
    Version: '2012-10-17',
    Statement: [
      // A policy cannot be empty, and this statement is the mark. No bucket can have an "_" in its name.
      { Sid: mark, Effect: 'Deny', Action: ['s3:GetObject'], Resource: [`${bucketArn}_/*`] },
      ...(buckets.length > 0 ? [{ Effect: 'Allow', Action: ['s3:*'], Resource: resources }] : []),
    ],
  };
}

export async function connect(link: Link<'minio'>): Promise<Driver> {
  const { account, mark } = link.claim;
  const policyName = `${account}-policy`;
  const admin = await link.readAdmin();
  const send = httpTo(link);

  async function signed({ username, password }: Login, request: Request): Promise<Reply> {
    const digest = sha256(request.body ?? '');
    const { headers } = await new AwsV4Signer({
      method: request.method,
      // With this scheme a port is never taken for the default one and left out of the signed host.
      url: `s3://${link.authority}${request.path}`,
      headers: { ...request.headers, 'x-amz-content-sha256': digest },
      accessKeyId: username,
      secretAccessKey: password,
      service: 's3',
      region: link.server.region,
    }).sign();
    return send({ ...request, headers: Object.fromEntries(headers) });
  }

  const manage = (method: string, action: string, query: Record<string, string>, rest: Partial<Request> = {}) =>
    signed(admin, { method, path: `/minio/admin/v3/${action}?${new URLSearchParams(query).toString()}`, ...rest });

  async function find<T>(action: string, query: Record<string, string>): Promise<T | undefined> {
    const { status, text } = await manage('GET', action, query, { allow: [404] });
    return status === 404 ? undefined : parseReply(text, action);
  }

  const readPolicy = () => find<Policy>('info-canned-policy', { name: policyName });
  const readUser = () => find<{ policyName?: string; status: string }>('user-info', { accessKey: account });
  const bucketsOf = (policy: Policy | undefined): string[] =>
    (policy?.Statement ?? [])
      .flatMap(({ Resource = [] }) => Resource)
      .filter((resource) => resource.startsWith(bucketArn) && !resource.includes('/'))
      .map((resource) => resource.slice(bucketArn.length))
      .sort();

  async function changePolicy(change: (buckets: string[]) => string[]): Promise<void> {
    const buckets = [...new Set(change(bucketsOf(await readPolicy())))];
    await manage('PUT', 'add-canned-policy', { name: policyName }, { body: JSON.stringify(policyOf(mark, buckets)) });
  }

  async function canLogIn(): Promise<boolean> {
    const { text } = await signed(
      { username: account, password: link.password },
      { method: 'GET', path: '/', allow: [403] },
    );
    return !/<Code>(?:SignatureDoesNotMatch|InvalidAccessKeyId)</.test(text);
  }

  return {
    async inspect() {
      const listing = await signed(admin, { method: 'GET', path: '/' });
      const existing = [...listing.text.matchAll(/<Name>([^<]+)<\/Name>/g)].map(([, name = '']) => name);
      const [policy, user] = await Promise.all([readPolicy(), readUser()]);
      const holdings = { own: bucketsOf(policy), existing };
      if (!policy?.Statement?.some(({ Sid }) => Sid === mark))
        return { ...holdings, account: policy || user ? 'foreign' : 'absent' };
      if (user?.status !== 'enabled') return { ...holdings, account: 'locked' };
      const works = user.policyName?.split(',').includes(policyName) && (await canLogIn());
      return { ...holdings, account: works ? 'ready' : 'outdated' };
    },
    async openAccount() {
      await changePolicy((buckets) => buckets);
      const body = sealed(JSON.stringify({ secretKey: link.password, status: 'enabled' }), admin.password);
      await manage('PUT', 'add-user', { accessKey: account }, { body });
      await manage('PUT', 'set-user-or-group-policy', { policyName, userOrGroup: account, isGroup: 'false' });
    },
    async lockAccount() {
      await manage('PUT', 'set-user-status', { accessKey: account, status: 'disabled' });
    },
    async dropAccount() {
      if (await readUser()) await manage('DELETE', 'remove-user', { accessKey: account });
      if (await readPolicy()) await manage('DELETE', 'remove-canned-policy', { name: policyName });
    },
    async addStore(name, exists) {
      await changePolicy((buckets) => [...buckets, name]);
      if (!exists && !name.endsWith('*')) await signed(admin, { method: 'PUT', path: `/${encodeURIComponent(name)}` });
    },
    async deleteStore(name) {
      const headers = { 'x-minio-force-delete': 'true' };
      await signed(admin, { method: 'DELETE', path: `/${encodeURIComponent(name)}`, headers, allow: [404] });
    },
    revoke: (name) => changePolicy((buckets) => buckets.filter((bucket) => bucket !== name)),
  };
}

import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { accessFor, entrance, guardingIngress, plainIngress } from '../../../../test/support/access.ts';
import { seeded } from '../../../../test/support/chart-builder.ts';
import { compileRegexp } from '../../../go/regexp.ts';
import { unquote } from '../../../go/strconv.ts';
import { platformResource } from '../../../spec/platform.ts';
import { accessNotes } from './notes.ts';

const host = '4358b500.alice.example.test';
const manifestOf = (authLevel, rules = [], options = {}) => ({
  entrances: [entrance('web', authLevel)],
  options: { policies: rules.map(([uriRegex, level]) => ({ entranceName: 'web', uriRegex, level })), ...options },
});

/** Reads a rule as Traefik does, and refuses anything that is not part of the grammar. */
function matches(rule, path) {
  const tokens = rule.match(/\w+\("(?:\\.|[^"\\])*"\)|&&|\|\||\S/g);
  const operand = () => {
    const token = tokens.shift();
    if (token === '!') return !operand();
    if (token === '(') return [expression(), tokens.shift()][0];
    const [, name, literal] = /^(Host|PathRegexp)\("(.*)"\)$/.exec(token);
    return name === 'Host' ? literal === host : compileRegexp(unquote(literal)).test(path);
  };
  const expression = () => {
    const first = operand();
    if (tokens[0] !== '&&' && tokens[0] !== '||') return first;
    const [operator, second] = [tokens.shift(), operand()];
    return operator === '&&' ? first && second : first || second;
  };
  const result = expression();
  expect(tokens).toEqual([]);
  return result;
}

/** Gives, for a path, the level of each route that matches it. */
function levelsUnder(authLevel, rules) {
  const { all } = accessFor({ manifest: manifestOf(authLevel, rules), platform: { ingress: guardingIngress } });
  const levelOf = ({ middlewares }) => {
    const guard = all('Middleware').find(({ metadata }) => metadata.name === middlewares[1]?.name);
    return guard ? new URL(guard.spec.forwardAuth.address).searchParams.get('level') : 'public';
  };
  return (path) =>
    all('IngressRoute')[0]
      .spec.routes.filter(({ match }) => matches(match, path))
      .map(levelOf);
}

describe('what is exposed', () => {
  test.for([
    ['public', [], undefined, undefined],
    ['public', [], plainIngress, 'Ingress'],
    ['public', [['^/open', 'public']], plainIngress, 'Ingress'],
    ['public', [['^/admin', 'one_factor']], plainIngress, undefined],
    ['internal', [], plainIngress, undefined],
    ['private', [['^/', 'public']], plainIngress, undefined],
    ['private', [], { ...plainIngress, traefik: {} }, undefined],
    ['public', [], { ...plainIngress, traefik: {} }, 'IngressRoute'],
    ['private', [], guardingIngress, 'IngressRoute'],
  ])('%s with %j behind %j: %s', ([level, rules, ingress, kind]) => {
    const { all, facts } = accessFor({ manifest: manifestOf(level, rules), platform: { ingress } });
    expect([...all('Ingress'), ...all('IngressRoute')].map((object) => object.kind)).toEqual(kind ? [kind] : []);
    expect(accessNotes(facts, 'mine')[0]).toContain(kind ? `https://${host}` : '"davit open mine web"');
  });

  test('an Ingress has the class, the timeout and a certificate', () => {
    const ingress = { ...plainIngress, annotations: { wait: '{timeout}' }, tls: { clusterIssuer: 'acme' } };
    const accessWith = (apiTimeout) =>
      accessFor({ manifest: manifestOf('public', [], { apiTimeout }), platform: { ingress } });
    const { all } = accessWith(40);
    const { secretName } = all('Certificate')[0].spec;
    expect(all('Ingress')).toMatchObject([
      {
        metadata: { annotations: { wait: '40' } },
        spec: { ingressClassName: 'nginx', tls: [{ hosts: [host], secretName }] },
      },
    ]);
    expect(accessWith(0).all('Ingress')[0].metadata.annotations).toEqual({ wait: '86400' });
  });

  test("a shared entrance is routed in the server's namespace, to the port that its Service has", () => {
    const manifest = {
      apiVersion: 'v2',
      spec: { subCharts: [{ name: 'server', shared: true }, { name: 'notes' }] },
      sharedEntrances: [{ name: 'web', host: 'api', port: 0, authLevel: 'internal' }],
      options: { policies: [{ entranceName: 'web', uriRegex: '^/', level: 'public' }] },
    };
    const { parts, identity } = accessFor({ manifest, platform: { ingress: guardingIngress } });
    const routes = parts[0].objects.find(({ kind }) => kind === 'IngressRoute').spec.routes;
    expect(parts[0]).toMatchObject({ namespace: 'server-shared', shared: true });
    expect(routes).toMatchObject([
      { match: `Host("${identity.sharedHosts.web}")`, middlewares: [{}, {}], services: [{ name: 'api', port: 80 }] },
    ]);
  });

  test.for([
    [{ ingress: { ...plainIngress, forwardAuth: { address: 'http://gateway' } } }, 'needs traefik'],
    [{ ingress: { from: [] } }, 'from'],
    [{ ingress: { from: [{ cidr: '10.0.0.1' }] } }, 'address range'],
    [{ oidc: { issuer: 'https://user:password@auth.test' } }, 'without a login'],
    [{ oidc: { issuer: 'https://{user}.test' } }, 'only {owner} and {zone}'],
  ])('a Platform with %j is refused', ([spec, words]) => {
    const { error } = platformResource.shape.spec.safeParse({ domain: 'a.test', admins: ['root'], ...spec });
    expect(error.message).toContain(words);
  });
});

describe('path rules', () => {
  test('exactly one route matches any path, with the level of the first rule that does', () => {
    const segment = fc.constantFrom('a', 'b', 'ab', 'x"y', '`', 'é');
    const pattern = fc.tuple(fc.constantFrom('^/', '/', ''), segment, fc.constantFrom('', '$', '/', '|^/b', '.*b'));
    const rule = fc.tuple(
      pattern.map((parts) => parts.join('')),
      fc.constantFrom('public', 'system', 'one_factor', 'two_factor'),
    );
    const paths = fc.array(fc.array(segment, { maxLength: 3 }), { minLength: 5, maxLength: 5 });
    const levels = fc.constantFrom('public', 'internal', 'private');
    const property = fc.property(levels, fc.array(rule, { maxLength: 5 }), paths, (level, rules, requests) => {
      const levelsOf = levelsUnder(level, rules);
      for (const path of requests.map((segments) => `/${segments.join('/')}`)) {
        const first = rules.find(([regex]) => new RegExp(regex).test(path))?.[1] ?? level;
        const system = level === 'internal' ? level : 'private';
        expect(levelsOf(path)).toEqual([first === 'system' ? system : first]);
      }
    });
    fc.assert(property, seeded(60));
  });

  test.for(['/s/../x', '/s/..', '/s/./x', '/s//x', '/s/..%2Fx', '/s/..;/x', '/s/%252e', '/s/\\x', '/s/\0', '/s/%3F'])(
    '%j gets no pass from a public rule',
    (path) => expect(levelsUnder('private', [['^/s/', 'public']])(path)).toEqual(['private']),
  );

  test('other encoded characters, and dots within a name, stay public', () => {
    const levelsOf = levelsUnder('private', [['^/s/', 'public']]);
    expect(['/s/%5Bid%5D.js', '/s/a..b', '/s/.well-known'].flatMap(levelsOf)).toEqual(Array(3).fill('public'));
  });

  test.for(['', '@admin', '/@ADMIN', '/%40admin', '//@admin', '/x/../@admin', '/;a/@admin'])(
    '%j does not dodge a guarded rule',
    (path) => expect(levelsUnder('public', [['^/@admin', 'two_factor']])(path)).toEqual(['two_factor']),
  );

  test.for([
    [String.raw`^/page\?edit=1`, ['one_factor', 'public']],
    ['^/page[/?]', ['one_factor', 'public']],
    [String.raw`^/(page\?edit|nothing)`, ['one_factor', 'one_factor']],
    [String.raw`^/(page)(/.*)?(\?.*)?$`, ['one_factor', 'public']],
    ['^/page([/?].*)?$', ['one_factor', 'public']],
    ['^/pages?[^?]*$', ['one_factor', 'public']],
  ])('%s guards each path that it could match with a query', ([regex, expected]) => {
    expect(['/page', '/other'].flatMap(levelsUnder('public', [[regex, 'one_factor']]))).toEqual(expected);
  });

  test('a widened rule does not loosen a later one', () => {
    const rules = [
      [String.raw`\?edit`, 'one_factor'],
      ['^/keys', 'two_factor'],
    ];
    expect(levelsUnder('public', rules)('/keys')).toEqual(['two_factor']);
  });

  test("the gateway and the policy document are told a rule's terms", () => {
    const policies = [
      { entranceName: 'web', uriRegex: '^/k', level: 'two_factor', oneTime: true, validDuration: '1h' },
    ];
    const forwardAuth = { address: 'http://gateway.auth-{owner}/check?level=public&realm={zone}' };
    const { all, facts } = accessFor({
      manifest: { entrances: [entrance('web', 'internal'), entrance('site', 'public')], options: { policies } },
      platform: { ingress: { ...guardingIngress, forwardAuth } },
    });
    expect(all('Middleware').map(({ spec }) => spec.forwardAuth?.address)).toContain(
      'http://gateway.auth-alice/check?level=two_factor&realm=alice.example.test&owner=alice&app=notes&entrance=web&shared=false&one_time=true&valid_duration=3600',
    );
    const outer = { one_time: false, valid_duration: 0 };
    const rule = { uri: '^/k', policy: 'two_factor', one_time: true, valid_duration: 3600 };
    expect(JSON.parse(facts.policy)).toEqual({
      web: { default_policy: 'system', sub_policies: [rule], ...outer },
      site: { default_policy: 'public', sub_policies: null, ...outer },
    });
    expect(all('ConfigMap')[0].data.policy).toBe(facts.policy);
  });
});

describe('raw ports', () => {
  const port = (name, more?) => ({ name, host: 'web', port: 7000, ...more });
  const platform = { ingress: { ...plainIngress, rawPorts: {} } };
  const chosen = (ports, rest?) => accessFor({ manifest: { ports }, platform, ...rest });
  const claimsBut = (...free) =>
    new Map(
      Array.from({ length: 3200 }, (_, index) => 46_800 + index)
        .filter((number) => !free.includes(number))
        .map((number) => [`udp:${number}`, 'other/app']),
    );

  test('a port is chosen among the free ones, and kept while ports come and go', () => {
    const first = chosen([port('game')], { portClaims: claimsBut(49_999) });
    expect(first.values.exposePorts).toEqual({ game: 49_999n });
    const second = chosen([port('chat'), port('game')], {
      portClaims: claimsBut(46_800, 49_999),
      previous: first.facts,
    });
    expect(second.values.exposePorts).toEqual({ chat: 46_800n, game: 49_999n });
    expect(() => chosen([port('game')], { portClaims: claimsBut() })).toThrow('every port from 46800 to 49999');
  });

  test("its Service leads to the pods of the chart's, over the protocols asked for", () => {
    const { all, provisions } = chosen([
      port('both', { exposePort: 53 }),
      port('one', { exposePort: 54, protocol: 'udp' }),
    ]);
    const served = (protocol, number) => ({ protocol, port: number, targetPort: 7070 });
    expect(all('Service').map(({ spec }) => spec)).toMatchObject([
      { type: 'LoadBalancer', selector: { run: 'web' }, ports: [served('TCP', 53), served('UDP', 53)] },
      { ports: [served('UDP', 54)] },
    ]);
    expect(provisions.map(({ id }) => id)).toEqual(['port:tcp:53', 'port:udp:53', 'port:udp:54']);
    expect(() => chosen([port('a', { exposePort: 53 }), port('b', { exposePort: 53 })])).toThrow('two ports ask for');
  });

  test.for([
    [port('game', { exposePort: 53 }), { platform: { ingress: plainIngress } }, 'no ingress.rawPorts'],
    [port('game', { host: 'absent' }), {}, 'no Service absent'],
  ])('%j is not exposed, and says why', ([declared, rest, why]) => {
    const { all, facts } = chosen([declared], rest);
    expect(all('Service')).toEqual([]);
    expect(accessNotes(facts, 'mine').at(-1)).toContain(why);
  });
});

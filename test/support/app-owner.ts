import { appFiles, platformOf } from './access.ts';
import { kube, newNamespace, startDavit, uniqueName, writeFolder } from './cluster.ts';

/** An owner with a Platform of their own, whose Secret `login` holds `token`. `run` gives one of their apps to a command. */
export async function newOwner(platform, token = 'unused') {
  const [owner, namespace] = [uniqueName('owner'), await newNamespace('apps')];
  await kube.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'login', namespace },
    stringData: { token },
  });
  const start = (verb, name, manifest, version?, spec = {}) => {
    const folder = writeFolder({
      ...appFiles(name, { owner, namespace, manifest, version, spec: { wait: false, ...spec } }),
      'platform.yaml': JSON.stringify(platformOf(platform, namespace)),
    });
    return startDavit([
      verb,
      '-f',
      `${folder}/app.yaml`,
      ...(verb === 'delete' ? [] : ['-f', `${folder}/platform.yaml`]),
    ]);
  };
  return { owner, start, run: (...words: Parameters<typeof start>) => start(...words).result };
}

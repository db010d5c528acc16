import { newNamespace, uniqueName, writeFolder } from './cluster.ts';

/** Each version has one ConfigMap, named after its package. The last version is the latest. */
export function catalogFiles(packages: Record<string, Record<string, object>>) {
  const files: Record<string, string> = {
    'index.yaml': JSON.stringify({ packages: Object.keys(packages).map((name) => ({ name })) }),
  };
  for (const [name, versions] of Object.entries(packages)) {
    const all = Object.keys(versions);
    files[`${name}/versions.yaml`] = JSON.stringify({
      latestVersion: all.at(-1),
      versions: all.map((version: string) => ({ version })),
    });
    for (const version of all) {
      files[`${name}/${version}/package.yaml`] = JSON.stringify({
        name,
        manifests: [{ url: 'm.yaml' }],
        ...versions[version],
      });
      files[`${name}/${version}/m.yaml`] =
        `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata: {version: ${version}}\n`;
    }
  }
  return files;
}

export async function sharedDependency(more: object = {}) {
  const [namespace, base] = [await newNamespace(), uniqueName('base')];
  const shared = { defaultNamespace: namespace };
  const needing = (version: string) => ({
    'v1.0.0': { scope: 'Namespaced', dependencies: [{ name: base, version }], ...more },
  });
  const versions = { 'v1.0.0': shared, 'v1.1.0': shared, 'v2.0.0': shared };
  const path = writeFolder(
    catalogFiles({ [base]: versions, any: needing('>=1'), old: needing('1.x.x'), next: needing('2.x.x') }),
  );
  return { namespace, base, path, n: ['-n', namespace] };
}

import { posix } from 'node:path';
import { refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { awaitReady } from '../../release/readiness/wait.ts';
import { listWords } from '../../spec/fields.ts';
import { isAbsent, readNamespace } from './namespaces.ts';
import type { Installation } from './record.ts';
import type { AppRun } from './run.ts';
import { foldersOf } from './values/placement.ts';

const longestWaitMs = 5 * 60_000;

/** A mount point cannot be removed, so each folder's parent is mounted. No shell reads the names. */
function sweeper(namespace: string, nodeName: string, image: string, folders: readonly string[]): KubeObject {
  const mounts = folders.map((folder, index) => ({ name: `parent-${index}`, mountPath: `/parents/${index}`, folder }));
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: '', generateName: 'davit-delete-folders-', namespace },
    spec: {
      nodeName,
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      tolerations: [{ operator: 'Exists' }],
      containers: [
        {
          name: 'delete',
          image,
          command: [
            'rm',
            '-rf',
            '--',
            ...mounts.map(({ mountPath, folder }) => `${mountPath}/${posix.basename(folder)}`),
          ],
          securityContext: { runAsUser: 0 },
          volumeMounts: mounts.map(({ name, mountPath }) => ({ name, mountPath })),
        },
      ],
      volumes: mounts.map(({ name, folder }) => ({
        name,
        hostPath: { path: posix.dirname(folder), type: 'DirectoryOrCreate' },
      })),
    },
  };
}

/** Deletes the app's own data and cache folders. The owner's home and the common folder are never its to delete. */
export async function deleteFolders(
  app: AppRun,
  { manifest, identity, chart: { storage } }: Installation,
): Promise<void> {
  const { platform } = app.record;
  if (!storage || !platform) return;
  const { appData, appCache } = foldersOf(manifest, identity, { ...platform, storageRoot: storage.root }).userspace;
  const folders = [appData, appCache].filter((folder) => folder !== undefined);
  if (folders.length === 0) return;
  const what = `${listWords(folders, 'and')} on the node ${storage.node}`;
  const namespace = isAbsent(await readNamespace(app, identity.namespace)) ? app.ref.namespace : identity.namespace;
  app.progress('deleting', what);
  try {
    await app.perform(
      async (run) => {
        const pod = await run.kube.create(sweeper(namespace, storage.node, platform.storageImage, folders), run.call);
        await awaitReady(run, [pod], 'hook').finally(() => run.kube.delete(refOf(pod)));
      },
      Math.min(app.timeoutMs, longestWaitMs),
    );
  } catch (error) {
    app.signal.throwIfAborted();
    // A node that has gone must not keep the App from going.
    app.warn(`${what} could not be deleted: ${app.failureOf(error).message}`);
    app.notes.push(`Not deleted: ${what}`);
  }
}

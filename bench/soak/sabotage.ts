import { adminOf, postgresQuery } from '../../test/support/servers/clients.ts';
import { type Place, placesOf, type Slot } from './model.ts';
import type { Site } from './site.ts';

/** With the controller stopped, gives each check of the cluster at rest something to find. */
export async function sabotage({ kube, postgres }: Site, slots: Slot[]): Promise<void> {
  const slot = slots.find((one) => placesOf(one).length > 0) as Slot;
  const { namespace, name } = placesOf(slot)[0] as Place;
  const core = (kind: string, name: string) => ({ apiVersion: 'v1', kind, namespace, name });
  await kube.patch(slot.ref, 'merge', { spec: { historyLimit: 3 } });
  await kube.patch(core('ConfigMap', name), 'merge', { data: { text: 'sabotaged' } });
  await postgresQuery(adminOf(postgres), 'postgres', 'CREATE ROLE forgotten LOGIN');
  const [record] = (await kube.list({ ...core('Secret', ''), labelSelector: `owner=helm,name=${name}` })).items;
  const labels = { status: 'pending-upgrade' };
  await kube.patch(core('Secret', record?.metadata.name ?? ''), 'merge', { metadata: { labels } });
  await kube.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: `${name}-left` } });
  await kube.delete(core('PersistentVolumeClaim', `${name}-data`));
  // No controller is there to take its finalizer off.
  await kube.delete(slot.ref);
}

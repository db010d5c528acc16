import type { JSX } from 'preact';
import type { Drift } from '../../../src/dashboard/api.ts';
import { ObjectChanges } from '../../actions/changes.tsx';
import { useReply } from '../../data/client.ts';
import { Icon } from '../../ui/icon.tsx';
import { Card } from '../../ui/parts.tsx';
import { Answer, Empty } from '../../ui/states.tsx';
import { capitalised, count } from '../../ui/text.tsx';
import type { TabProps } from './tab.ts';

function Findings({ drift: { objects, skipped }, home }: { drift: Drift; home: string }): JSX.Element {
  if (skipped)
    return (
      <Empty icon="info" title="Not compared">
        <p>{capitalised(skipped)}</p>
      </Empty>
    );
  if (objects.length === 0)
    return (
      <Empty icon="ok" title="No drift">
        <p>The objects in the cluster match the release's manifest.</p>
      </Empty>
    );
  return (
    <>
      <p class="card-body">{`The cluster differs from the manifest in ${count(objects.length, 'object')}.`}</p>
      <ObjectChanges objects={objects} home={home} isDrift />
    </>
  );
}

export function DriftTab({ place, stamp }: TabProps): JSX.Element {
  const asked = useReply('GET /api/release/drift', place, { stamp });
  const tools = (
    <button type="button" class="button" onClick={asked.again}>
      <Icon name="refresh" />
      Check again
    </button>
  );
  return (
    <Card title="Drift" tools={tools}>
      <Answer to={asked} what="the comparison">
        {(drift) => <Findings drift={drift} home={place.namespace} />}
      </Answer>
    </Card>
  );
}

import type { JSX } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { Cause, ObjectHealth } from '../../../src/dashboard/api.ts';
import { useReply } from '../../data/client.ts';
import { Icon } from '../../ui/icon.tsx';
import { Card } from '../../ui/parts.tsx';
import { Answer, Empty, Message, Notice } from '../../ui/states.tsx';
import { Status } from '../../ui/status.tsx';
import { capitalised, count, ObjectLabel, objectKey } from '../../ui/text.tsx';
import type { TabProps } from './tab.ts';

const worstFirst: ObjectHealth['state'][] = ['failed', 'missing', 'progressing', 'forbidden', 'ready'];
const mostPods = 8;

function addsToTable({ ref, events, log }: Cause, objects: ObjectHealth[]): boolean {
  return events.length + log.length > 0 || !objects.some((object) => objectKey(object.ref) === objectKey(ref));
}

function CauseCard({ cause, home }: { cause: Cause; home: string }): JSX.Element {
  const { ref, message, pod, container, events, log } = cause;
  return (
    <section class="card cause" aria-label={`Why ${ref.kind} ${ref.name} is not ready`}>
      <div class="card-heading">
        <h2 class="inline">
          <Icon name="warning" />
          <ObjectLabel object={ref} home={home} />
        </h2>
      </div>
      <div class="card-body column">
        <div>
          <Message text={capitalised(message)} />
        </div>
        {events.length > 0 && (
          <div>
            <h3>Events</h3>
            <ul class="events">
              {events.map((event) => (
                <li>{event}</li>
              ))}
            </ul>
          </div>
        )}
        {log.length > 0 && (
          <div>
            <h3>
              Last log lines <span class="muted">{[pod, container].filter(Boolean).join(' · ')}</span>
            </h3>
            <pre class="log">{log.join('\n')}</pre>
          </div>
        )}
      </div>
    </section>
  );
}

function Pods({ pods }: { pods: NonNullable<ObjectHealth['pods']> }): JSX.Element {
  const shown = pods.toSorted((a, b) => Number(a.isReady) - Number(b.isReady)).slice(0, mostPods);
  return (
    <ul class="pods small" aria-label="Pods">
      {shown.map(({ name, isReady, status, restarts }) => (
        <li key={name} class={isReady ? 'good' : 'warn'}>
          <Icon name={isReady ? 'ok' : 'warning'} />
          <span>
            <code>{name}</code>{' '}
            <span class="muted">{restarts > 0 ? `${status}, ${count(restarts, 'restart')}` : status}</span>
          </span>
        </li>
      ))}
      {pods.length > shown.length && <li class="muted">and {count(pods.length - shown.length, 'more pod')}</li>}
    </ul>
  );
}

function ObjectTable({ objects, home }: { objects: ObjectHealth[]; home: string }): JSX.Element {
  const ready = objects.filter(({ state }) => state === 'ready').length;
  return (
    <Card title="Objects" tools={<span class="muted">{`${ready} of ${objects.length} ready`}</span>}>
      <table class="objects">
        <thead>
          <tr>
            <th class="object-column">Object</th>
            <th class="health-column">Health</th>
            <th>Details</th>
          </tr>
        </thead>
        <tbody>
          {objects
            .toSorted((a, b) => worstFirst.indexOf(a.state) - worstFirst.indexOf(b.state))
            .map(({ ref, state, message, pods }) => (
              <tr key={objectKey(ref)}>
                <td class="lead">
                  <ObjectLabel object={ref} home={home} />
                </td>
                <td>
                  <Status state={state} />
                </td>
                <td class="wide">
                  {message && <span class="muted">{capitalised(message)}</span>}
                  {pods?.length ? <Pods pods={pods} /> : null}
                </td>
              </tr>
            ))}
        </tbody>
      </table>
    </Card>
  );
}

export function ObjectsTab({ place, history, row, stamp, onHealth }: TabProps): JSX.Element {
  const asked = useReply('GET /api/release/objects', place, { stamp: `${stamp} ${row?.health}`, everyMs: 3000 });
  useLayoutEffect(() => {
    if (asked.data) onHealth(!asked.data.objects.some(({ state }) => state === 'failed' || state === 'missing'));
  }, [asked.data]);
  const [newest, previous] = history;
  const isUndone = previous?.status === 'failed' && newest!.description.startsWith('Rollback');
  return (
    <>
      {newest!.status === 'failed' && (
        <Notice tone="bad" title={`Revision ${newest!.revision} failed`}>
          <Message text={newest!.description} />
        </Notice>
      )}
      {isUndone && (
        <Notice tone="warn" icon="undo" title={`Revision ${previous.revision} failed, and was rolled back`}>
          <Message text={previous.description} />
        </Notice>
      )}
      <Answer to={asked} what="the objects">
        {({ objects, causes }) => (
          <>
            {causes
              .filter((cause) => addsToTable(cause, objects))
              .map((cause) => (
                <CauseCard key={objectKey(cause.ref)} cause={cause} home={place.namespace} />
              ))}
            {objects.length > 0 ? (
              <ObjectTable objects={objects} home={place.namespace} />
            ) : (
              <Card>
                <Empty icon="file" title="This revision has no objects" />
              </Card>
            )}
          </>
        )}
      </Answer>
    </>
  );
}

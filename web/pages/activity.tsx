import type { JSX } from 'preact';
import { showOperation } from '../actions/dialog.tsx';
import { live } from '../data/live.ts';
import { useStore } from '../data/store.ts';
import { Card, PageHeading } from '../ui/parts.tsx';
import { Empty } from '../ui/states.tsx';
import { Status } from '../ui/status.tsx';
import { Ago } from '../ui/text.tsx';

export function Activity(): JSX.Element {
  const operations = [...useStore(live).operations.values()].sort((a, b) => b.started.localeCompare(a.started));
  return (
    <>
      <PageHeading title="Activity">What was done from this dashboard since it started</PageHeading>
      <Card>
        {operations.length === 0 ? (
          <Empty icon="pulse" title="No activity yet">
            <p>Installs, rollbacks and other actions are listed here. They go on if you close the page.</p>
          </Empty>
        ) : (
          <table aria-label="Actions">
            <thead>
              <tr>
                <th>Action</th>
                <th>Result</th>
                <th class="time-column">Started</th>
              </tr>
            </thead>
            <tbody>
              {operations.map((operation) => (
                <tr key={operation.id}>
                  <td class="wide">
                    <button type="button" class="covering" onClick={() => showOperation(operation)}>
                      {operation.title}
                    </button>
                  </td>
                  <td>
                    <Status state={operation.state} />
                  </td>
                  <td class="muted">
                    <Ago time={operation.started} />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Card>
    </>
  );
}

import type { ComponentChildren, JSX } from 'preact';
import type { RevisionDetail } from '../../../src/dashboard/api.ts';
import { useReply } from '../../data/client.ts';
import { setQuery } from '../../data/router.ts';
import { Code } from '../../ui/code.tsx';
import { Card, Fold, Select } from '../../ui/parts.tsx';
import { Answer, Empty } from '../../ui/states.tsx';
import { namedRevision, revisionOptions, type TabProps } from './tab.ts';

interface RevisionCardProps {
  tab: TabProps;
  title: string;
  tools?: ComponentChildren;
  children: (revision: RevisionDetail) => ComponentChildren;
}

function RevisionCard({ tab, title, tools, children }: RevisionCardProps): JSX.Element {
  const revision = namedRevision(tab, 'revision') ?? tab.history[0]!.revision;
  const asked = useReply('GET /api/release/revision', { ...tab.place, revision }, { stamp: tab.stamp });
  const allTools = (
    <>
      {tools}
      <Select
        label="Revision"
        isLabelSeen
        value={String(revision)}
        options={revisionOptions(tab.history)}
        onChange={(value) => setQuery({ revision: value })}
      />
    </>
  );
  return (
    <Card title={title} tools={allTools}>
      <Answer to={asked} what={`the ${title.toLowerCase()}`}>
        {children}
      </Answer>
    </Card>
  );
}

export function ValuesTab(tab: TabProps): JSX.Element {
  const withDefaults = tab.query.has('all');
  const tools = (
    <label class="check">
      <input
        type="checkbox"
        checked={withDefaults}
        onChange={() => setQuery({ all: withDefaults ? undefined : 'true' })}
      />
      With the chart's defaults
    </label>
  );
  return (
    <RevisionCard tab={tab} title="Values" tools={tools}>
      {({ values, computedValues }) => {
        const text = withDefaults ? computedValues : values;
        if (text.trim()) return <Code text={text} label="values" isYaml />;
        return (
          <Empty icon="file" title="No values">
            <p>{withDefaults ? 'The chart has no defaults either.' : "This revision uses the chart's defaults."}</p>
          </Empty>
        );
      }}
    </RevisionCard>
  );
}

export function NotesTab(tab: TabProps): JSX.Element {
  return (
    <RevisionCard tab={tab} title="Notes">
      {({ notes }) =>
        notes.trim() ? <Code text={notes} label="notes" /> : <Empty icon="file" title="The chart has no notes" />
      }
    </RevisionCard>
  );
}

export function ManifestTab(tab: TabProps): JSX.Element {
  return (
    <RevisionCard tab={tab} title="Manifest">
      {({ manifest, hooks }) => (
        <>
          {hooks.map(({ kind, name, events, phase, manifest: text }) => {
            const summary = (
              <>
                <span class="tag quiet">Hook</span>
                <strong>{`${kind} ${name}`}</strong>
                <span class="muted">{[events.join(', '), phase].filter(Boolean).join(' · ')}</span>
              </>
            );
            return (
              <Fold key={`${kind} ${name}`} summary={summary}>
                <Code text={text} label={`hook ${name}`} isYaml />
              </Fold>
            );
          })}
          {manifest.trim() ? (
            <Code text={manifest} label="manifest" isYaml />
          ) : (
            <Empty icon="file" title="The manifest is empty" />
          )}
        </>
      )}
    </RevisionCard>
  );
}

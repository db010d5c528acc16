import type { JSX } from 'preact';
import { AddonSwitch } from '../actions/buttons.tsx';
import { Command } from '../ui/code.tsx';
import { PageHeading } from '../ui/parts.tsx';
import { Empty } from '../ui/states.tsx';
import { KindList } from './kind-list.tsx';

export function Addons(): JSX.Element {
  const empty = (
    <Empty icon="Addon" title="No add-ons yet">
      <p>An Addon is a release with a switch. Declare some, and turn them on and off here.</p>
      <Command text="davit apply -f addons.yaml" />
    </Empty>
  );
  return (
    <>
      <PageHeading title="Add-ons">Releases with a switch. You see the plan before anything changes.</PageHeading>
      <KindList kind="Addon" empty={empty} control={(row) => <AddonSwitch row={row} />} />
    </>
  );
}

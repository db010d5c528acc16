import type { JSX, RefObject } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { GraphNode } from '../../src/dashboard/api.ts';
import { pageOf } from '../data/rows.ts';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Card } from '../ui/parts.tsx';
import { looks, Status } from '../ui/status.tsx';
import { type Drawing, draw } from './drawing.ts';

const margin = 16;
/** Below this, names are hard to read, so a larger graph scrolls until the user asks for all of it. */
const smallestOwnScale = 0.75;
const zoomStep = 1.25;

const typeIcons: Record<GraphNode['type'], IconName> = {
  release: 'HelmRelease',
  subchart: 'file',
  gate: 'gate',
  package: 'Package',
};

function useWidth(element: RefObject<HTMLElement | null>): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = (): void => setWidth(element.current!.offsetWidth);
    measure();
    addEventListener('resize', measure);
    return () => removeEventListener('resize', measure);
  }, []);
  return width;
}

/** A mouse drags the background. Fingers and the keyboard scroll it as they do anything else. */
function startDrag(viewport: HTMLElement, event: PointerEvent): void {
  if (event.pointerType === 'mouse' && event.button === 0 && !(event.target as Element).closest('.node'))
    viewport.setPointerCapture(event.pointerId);
}

function drag(viewport: HTMLElement, event: PointerEvent): void {
  if (event.pointerType === 'mouse' && viewport.hasPointerCapture(event.pointerId))
    viewport.scrollBy(-event.movementX, -event.movementY);
}

function NodeFace({ node, isCompact }: { node: GraphNode; isCompact: boolean }): JSX.Element {
  const { icon, label } = looks[node.state];
  return (
    <>
      <span class="emblem">
        <Icon name={icon} />
      </span>
      <span class="node-text">
        <strong>{node.label}</strong>
        {!isCompact && (
          <span class="small">
            <span class="node-state">{label}</span>
            {node.detail && <span class="muted"> · {node.detail}</span>}
          </span>
        )}
      </span>
      {node.type !== 'release' && <Icon name={typeIcons[node.type]} />}
    </>
  );
}

function Canvas({ nodes, drawing }: { nodes: GraphNode[]; drawing: Drawing }): JSX.Element {
  const [pointed, setPointed] = useState<string>();
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const isLit = ({ from, to }: Drawing['edges'][number]): boolean => from === pointed || to === pointed;
  return (
    <>
      <svg class="edges" width={drawing.width} height={drawing.height} aria-hidden="true">
        {[...drawing.edges.filter((edge) => !isLit(edge)), ...drawing.edges.filter(isLit)].map((edge) => (
          <g key={`${edge.from} ${edge.to}`} class={`edge to-${byId.get(edge.to)!.state} ${isLit(edge) ? 'lit' : ''}`}>
            <path d={edge.line} />
            <path class="arrowhead" d={edge.arrowhead} />
          </g>
        ))}
      </svg>
      {drawing.boxes.map(({ id, ...box }) => {
        const node = byId.get(id)!;
        const { tone, label } = looks[node.state];
        const needs = node.dependsOn.map((need) => byId.get(need)?.label).join(', ');
        const summary = [`${node.type} ${node.label}: ${label}`, node.detail, needs && `needs ${needs}`].filter(
          Boolean,
        );
        const shared = {
          class: `node ${tone} ${node.type} ${drawing.style}`,
          style: { left: `${box.x}px`, top: `${box.y}px`, width: `${box.width}px`, height: `${box.height}px` },
          'data-state': node.state,
          'aria-label': summary.join(', '),
          title: [summary.join(', '), node.message].filter(Boolean).join('\n'),
          onPointerEnter: () => setPointed(id),
          onPointerLeave: () => setPointed(undefined),
          onFocus: () => setPointed(id),
          onBlur: () => setPointed(undefined),
        };
        const face = <NodeFace node={node} isCompact={drawing.style === 'compact'} />;
        return node.target ? (
          <a key={id} {...shared} href={pageOf(node.target)}>
            {face}
          </a>
        ) : (
          <div key={id} {...shared} role="img" tabIndex={0}>
            {face}
          </div>
        );
      })}
    </>
  );
}

function Tally({ nodes }: { nodes: GraphNode[] }): JSX.Element {
  const states = [...new Set(nodes.map((node) => node.state))].sort();
  return (
    <div class="inline" role="status">
      {states.map((state) => (
        <Status
          key={state}
          state={state}
          label={`${nodes.filter((node) => node.state === state).length} ${looks[state].label.toLowerCase()}`}
        />
      ))}
    </div>
  );
}

export function Graph({ nodes }: { nodes: GraphNode[] }): JSX.Element {
  const viewport = useRef<HTMLDivElement>(null);
  const room = useWidth(viewport) - 2 * margin;
  const [zoom, setZoom] = useState<number>();
  // States change many times in a rollout, and the shape hardly ever.
  const shape = JSON.stringify(nodes.map(({ id, label, dependsOn }) => [id, label, dependsOn]));
  const drawing = useMemo(() => draw(nodes, room), [shape, room]);
  const fitting = Math.min(1, room / drawing.width);
  const scale = zoom ?? Math.max(smallestOwnScale, fitting);

  // A graph that is larger than its frame opens where the work or the trouble is.
  useLayoutEffect(() => {
    const frame = viewport.current!;
    const focus = frame.querySelector<HTMLElement>('.node.bad, .node.busy') ?? frame.querySelector('.node');
    if (!focus) return;
    frame.scrollTo(
      (focus.offsetLeft + focus.offsetWidth / 2) * scale + margin - frame.clientWidth / 2,
      (focus.offsetTop + focus.offsetHeight / 2) * scale + margin - frame.clientHeight / 2,
    );
  }, [room]);

  const zoomButton = (icon: IconName, label: string, to: number): JSX.Element => (
    <button type="button" class="button plain" aria-label={label} title={label} onClick={() => setZoom(to)}>
      <Icon name={icon} />
    </button>
  );
  const tools = (
    <>
      <Tally nodes={nodes} />
      <div class="zoom">
        {zoomButton('minus', 'Zoom out', Math.max(Math.min(fitting, 0.4), scale / zoomStep))}
        {zoomButton('plus', 'Zoom in', Math.min(2, scale * zoomStep))}
        {zoomButton('fit', 'Fit to the width', fitting)}
      </div>
    </>
  );
  return (
    <Card title="Dependency graph" tools={tools}>
      <div
        ref={viewport}
        class="graph"
        onPointerDown={(event) => startDrag(event.currentTarget, event)}
        onPointerMove={(event) => drag(event.currentTarget, event)}
      >
        <div
          class="graph-extent"
          style={{ width: `${drawing.width * scale}px`, height: `${drawing.height * scale}px`, padding: `${margin}px` }}
        >
          <div class="graph-canvas" style={{ transform: `scale(${scale})` }}>
            {room > 0 && <Canvas nodes={nodes} drawing={drawing} />}
          </div>
        </div>
      </div>
    </Card>
  );
}

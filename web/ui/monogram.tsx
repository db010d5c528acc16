import type { JSX } from 'preact';

/** Stands in for a catalogue's icon, which would have to be fetched from another host. */
export function Monogram({ name }: { name: string }): JSX.Element {
  const letters = Array.from(name);
  const hue = letters.reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)!) % 360, 7);
  return (
    <span class="monogram" style={{ '--hue': String(hue) }} aria-hidden="true">
      {letters.slice(0, 2)}
    </span>
  );
}

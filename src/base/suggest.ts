/** The fewest insertions, deletions, replacements and swaps of neighbours that turn one word into the other. */
function editDistance(from: string, to: string): number {
  let twoBack: number[] = [];
  let previous = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let row = 1; row <= from.length; row++) {
    const current = [row];
    for (let column = 1; column <= to.length; column++) {
      const swapped = from[row - 1] === to[column - 2] && from[row - 2] === to[column - 1];
      current[column] = Math.min(
        (previous[column] ?? Infinity) + 1,
        (current[column - 1] ?? Infinity) + 1,
        (previous[column - 1] ?? Infinity) + (from[row - 1] === to[column - 1] ? 0 : 1),
        swapped ? (twoBack[column - 2] ?? Infinity) + 1 : Infinity,
      );
    }
    [twoBack, previous] = [previous, current];
  }
  return previous[to.length] ?? Infinity;
}

const fold = (word: string): string => word.toLowerCase().replace(/[-_\s]/g, '');

/** Lower is nearer. A slip of the fingers ranks above a word that was cut short or drawn out. */
function remoteness(word: string, candidate: string): number {
  const [short, long] = word.length <= candidate.length ? [word, candidate] : [candidate, word];
  const allowed = Math.min(3, Math.max(1, Math.floor(long.length / 3)));
  const surplus = long.length - short.length;
  const distance = surplus > allowed ? Infinity : editDistance(word, candidate);
  if (distance <= allowed && distance < long.length) return distance;
  return short.length >= 4 && (long.startsWith(short) || long.endsWith(short)) ? 4 + surplus : Infinity;
}

/** The candidate that the user most likely meant, if any is close. Case, dashes and underscores do not count. */
export function suggest(word: string, candidates: Iterable<string>): string | undefined {
  const folded = fold(word);
  let nearest: string | undefined;
  let least = Infinity;
  for (const candidate of candidates) {
    const score = remoteness(folded, fold(candidate));
    if (score < least) [nearest, least] = [candidate, score];
  }
  return nearest;
}

/** `suggest`, as the hint of an error. */
export function didYouMean(word: string, candidates: Iterable<string>): string | undefined {
  const meant = suggest(word, candidates);
  return meant && `Did you mean ${meant}?`;
}

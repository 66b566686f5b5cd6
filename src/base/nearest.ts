export function editDistance(a: string, b: string): number {
  let previous = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const substitution = (previous[j] ?? 0) + (a[i] === b[j] ? 0 : 1);
      row.push(Math.min(substitution, (previous[j + 1] ?? 0) + 1, (row[j] ?? 0) + 1));
    }
    previous = row;
  }
  return previous[b.length] ?? 0;
}

/** The name most likely meant. One that contains the other wins, as `baud` does for `baud_rate`. */
export function nearestName(given: string, names: readonly string[]): string | undefined {
  const word = given.slice(0, 64).toLowerCase();
  const cost = (name: string): number => {
    const related = name.includes(word) || word.includes(name);
    return editDistance(word, name) / (related ? 10 : 1);
  };
  return names.toSorted((a, b) => cost(a) - cost(b))[0];
}

/** The nearest name, if it is near enough that `given` is probably a slip for it. */
export function closeName(given: string, names: readonly string[]): string | undefined {
  const word = given.slice(0, 64).toLowerCase();
  const nearest = nearestName(word, names);
  if (nearest === undefined) return undefined;
  const name = nearest.toLowerCase();
  return name.includes(word) || word.includes(name) || editDistance(word, name) <= 2 ? nearest : undefined;
}

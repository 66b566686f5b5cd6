/** The item of the greatest size, and of several such the first. Undefined if none has a size above 0. */
export function largest<Item>(items: Iterable<Item>, sizeOf: (item: Item) => number): Item | undefined {
  let [best, bestSize] = [undefined as Item | undefined, 0];
  for (const item of items) {
    const size = sizeOf(item);
    if (size > bestSize) [best, bestSize] = [item, size];
  }
  return best;
}

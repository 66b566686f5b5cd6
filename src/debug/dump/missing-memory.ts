import type { MemorySection } from "../../symbols/elf.ts";

export type Range = [from: bigint, to: bigint];

const rangeOf = ({ address, size }: { address: bigint; size: number }): Range => [address, address + BigInt(size)];

/** The firmware's variable memory that a dump does not hold, in order and without overlaps. */
export function missingMemory(sections: MemorySection[], held: { address: bigint; size: number }[]): Range[] {
  // ESP-IDF has empty placeholder sections at the same addresses as its constants.
  const known = [...held, ...sections.filter(({ variable }) => !variable)].map(rangeOf);
  const variables = sections.filter(({ variable }) => variable).map(rangeOf);
  const edges = [
    ...variables.flatMap(([from, to]) => [
      { at: from, variables: 1, known: 0 },
      { at: to, variables: -1, known: 0 },
    ]),
    ...known.flatMap(([from, to]) => [
      { at: from, variables: 0, known: 1 },
      { at: to, variables: 0, known: -1 },
    ]),
  ].sort((a, b) => Number(a.at - b.at));
  const missing: Range[] = [];
  const open = { variables: 0, known: 0 };
  for (const [index, edge] of edges.entries()) {
    open.variables += edge.variables;
    open.known += edge.known;
    const next = edges[index + 1]?.at ?? edge.at;
    if (next > edge.at && open.variables > 0 && open.known === 0) missing.push([edge.at, next]);
  }
  return missing;
}

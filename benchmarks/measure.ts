/** One line of the report. */
export interface Row {
  what: string;
  measured: string;
  floor?: string;
  target: string;
  met: boolean;
}

export function median(values: number[]): number {
  return [...values].sort((a, b) => a - b)[values.length >> 1] as number;
}

export async function elapsedMs(work: () => unknown): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Takes turns between the samplers, so that the machine's noise falls on all alike. Gives the median of each. */
export async function interleaved<Name extends string>(
  { rounds, warmUp = 0 }: { rounds: number; warmUp?: number },
  samplers: Record<Name, () => Promise<number>>,
): Promise<Record<Name, number>> {
  const series = Object.entries<() => Promise<number>>(samplers).map(([name, sample]) => ({
    name,
    sample,
    values: [] as number[],
  }));
  for (let round = 0; round < warmUp + rounds; round++)
    for (const { sample, values } of series) values.push(await sample());
  const medians = series.map(({ name, values }) => [name, median(values.slice(warmUp))]);
  return Object.fromEntries(medians);
}

export const figure = (value: number, unit: string): string => `${Number(value.toPrecision(3))} ${unit}`;

export function timesFloor(what: string, ms: number, floorMs: number, atMost: number): Row {
  return {
    what,
    measured: `${figure(ms, "ms")}, ${(ms / floorMs).toFixed(2)}x`,
    floor: figure(floorMs, "ms"),
    target: `at most ${atMost}x`,
    met: ms <= atMost * floorMs,
  };
}

export function atMost(what: string, value: number, limit: number, unit: string): Row {
  return { what, measured: figure(value, unit), target: `at most ${limit} ${unit}`, met: value <= limit };
}

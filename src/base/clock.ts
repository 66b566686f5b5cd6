/** A moment on both clocks, in whole microseconds. Only `monoUs` is safe to subtract, and only within one run. */
export interface Stamp {
  wallUs: number;
  monoUs: number;
}

const MAX_DRIFT_US = 2000;
let wallAtOriginUs = Math.round(performance.timeOrigin * 1000);

/** The time now. `Date.now()` has only milliseconds, so wall time follows the monotonic clock until they drift apart. */
export function stampNow(): Stamp {
  const monoUs = Math.round(performance.now() * 1000);
  const coarseUs = Date.now() * 1000;
  if (Math.abs(wallAtOriginUs + monoUs - coarseUs) > MAX_DRIFT_US) wallAtOriginUs = coarseUs - monoUs;
  return { wallUs: wallAtOriginUs + monoUs, monoUs };
}

/** ISO 8601 in UTC, with microseconds. */
export function isoTime(wallUs: number): string {
  const micros = String(wallUs % 1000).padStart(3, "0");
  return new Date(Math.floor(wallUs / 1000)).toISOString().replace("Z", `${micros}Z`);
}

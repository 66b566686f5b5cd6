/** The longest time that a chart shows. */
export const MAX_CHART_SECONDS = 600;
/** @limit Fields that the page can chart. @past Not charted. */
export const MAX_FIELDS = 64;

/** Points of one telemetry field. Times are Unix seconds, and null is a value that the device could not give. */
export interface Trace {
  name: string;
  unit?: string;
  /** How many readings the points stand for. */
  count: number;
  times: number[];
  values: (number | null)[];
}

/** A request on the `charts` socket, for what the page lacks of the last `seconds`. */
export interface ChartsInput {
  seconds: number;
}

export interface ChartsMessage {
  /** The time on the bench's clock, which may not be the browser's. */
  now: number;
  /** True if the page must drop its points, since these do not join them. */
  restart: boolean;
  /** The points that follow those sent so far, and the points that precede them. */
  newer: Trace[];
  older: Trace[];
  /** The times at which the port was unplugged, closed or lent. No line is drawn across one. */
  breaks: number[];
  /** True if more is ready at once. */
  more: boolean;
}

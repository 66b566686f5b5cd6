import type { FieldReport, GapsReport } from "./field-report.ts";
import type { StepResponse } from "./step-response.ts";

/** What a reply says of the samples as a whole. Without samples it has no times. */
export interface Overview {
  /** How many samples were read. */
  samples: number;
  /** Lines that held no sample. */
  other_lines: number;
  /** The first offset that was read. */
  from: number;
  /** The offset after the last. */
  next: number;
  /** Bytes that retention or damage has removed. */
  lost?: number;
  /** When the first sample was received. */
  first_at?: string;
  /** When the last was received. */
  last_at?: string;
  /** Where the times come from: their receipt, or the device's clock. */
  clock?:
    | "receipt"
    | {
        /** The field that holds the clock. */
        field: string;
        /** Its unit, as given or guessed. */
        unit: string;
        /** Its first value. */
        first: number;
        /** How often its counter wrapped. */
        wraps?: number;
        /** How often it stepped back, as at a reboot. */
        restarts?: number;
      };
  /** Time from the first sample to the last. */
  duration_s?: number;
  /** The usual time between samples. */
  interval_s?: number;
  /** Pauses in the samples. */
  gaps?: GapsReport;
  /** The field that was taken as the setpoint. */
  setpoint_field?: string;
  /** The field that stays closest to it. To choose another, give `fields` only that one and the setpoint. */
  measured_field?: string;
  /** The chart's file, until the connection's next chart. */
  plot_path?: string;
}

export interface TelemetrySummary extends Overview {
  /** The figures of each field, by name. Outliers are included. */
  fields: Record<string, FieldReport>;
  /** The response to each change of the setpoint. A ramp is one change. */
  steps: StepResponse[];
  /** What did not fit in the reply. */
  omitted?: {
    /** How many fields. */
    fields?: number;
    /** The count of fields stopped early. */
    at_least?: true;
    /** Some of their names. */
    field_names?: string[];
    /** How many older steps. */
    steps?: number;
    /** How to get them. */
    hint: string;
  };
  /** Which figures are rough, and which lines were not understood. */
  notes: string[];
}

/** Everything that the analysis found, before it is cut to the size of a reply. */
export interface FullSummary {
  head: Overview;
  /** The fields' reports, most important first. */
  fields: [name: string, report: FieldReport][];
  /** The names of the fields that have no report. */
  otherFields: string[];
  /** True if there were too many names to count. */
  hasUncountedFields: boolean;
  /** The step responses, oldest first. */
  steps: StepResponse[];
  olderSteps: number;
  notes: string[];
}

interface News {
  events?: Record<string, unknown>[];
  events_omitted?: number;
}

const NAMES_BYTES = 300;
const EVENTS_BYTES = 1200;
const EVENT_TEXT_CHARACTERS = 100;

export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

function omitted(names: string[], isUncounted: boolean, steps: number): TelemetrySummary["omitted"] {
  if (names.length === 0 && steps === 0) return undefined;
  let bytes = 0;
  const listed = names.filter((name) => {
    bytes += jsonBytes(name) + 1;
    return bytes <= NAMES_BYTES;
  });
  return {
    ...(names.length > 0 && { fields: names.length, at_least: isUncounted || undefined, field_names: listed }),
    steps: steps || undefined,
    hint: [
      isUncounted && `There are at least ${names.length} more fields: counting stopped there.`,
      names.length > 0 && "Name others in `fields`.",
      steps > 0 && "`before` reaches older steps.",
    ]
      .filter(Boolean)
      .join(" "),
  };
}

/**
 * Shortens events by dropping backtraces and cutting long texts. If that is not enough, drops the oldest, crashes last.
 */
export function shortenEvents<Full extends News>(news: Full): Full & { events_hint?: string } {
  const { events: full = [], events_omitted = 0 } = news;
  if (jsonBytes(full) <= EVENTS_BYTES) return news;
  const cut = (value: unknown): unknown => (typeof value === "string" ? value.slice(0, EVENT_TEXT_CHARACTERS) : value);
  const events = full.map(({ crash, reason, message, ...event }) => {
    const { kind, reason: why } = (crash ?? {}) as Record<string, unknown>;
    return { ...event, reason: cut(reason), message: cut(message), crash: crash && { kind, reason: cut(why) } };
  });
  while (jsonBytes(events) > EVENTS_BYTES)
    events.splice(
      Math.max(
        0,
        events.findIndex(({ crash }) => !crash),
      ),
      1,
    );
  return {
    ...news,
    events,
    events_omitted: events_omitted + full.length - events.length || undefined,
    events_hint: "`log` with crashes or events has these in full.",
  };
}

/** Leaves out the last fields and the oldest steps, from whichever takes more room, until the reply fits. */
export function trimToSize(summary: FullSummary, maxBytes: number): TelemetrySummary {
  const [fields, steps, names] = [[...summary.fields], [...summary.steps], [...summary.otherFields]];
  for (;;) {
    const reply = {
      ...summary.head,
      fields: Object.fromEntries(fields),
      steps,
      omitted: omitted(names, summary.hasUncountedFields, summary.olderSteps + summary.steps.length - steps.length),
      notes: summary.notes,
    };
    if (jsonBytes(reply) <= maxBytes || (fields.length <= 1 && steps.length <= 1)) return reply;
    if (steps.length > 1 && (fields.length <= 1 || jsonBytes(steps) > jsonBytes(fields))) steps.shift();
    else names.unshift(...fields.splice(-1).map(([name]) => name));
  }
}

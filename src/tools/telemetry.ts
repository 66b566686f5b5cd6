import { join } from "node:path";
import type { TelemetrySummary } from "../telemetry/summary.ts";
import { TIME_UNITS } from "../telemetry/time-units.ts";
import { choice, flag, list, text } from "./arguments.ts";
import { type NewEvents, takeNewEvents } from "./results.ts";
import { connection } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

export interface TelemetryResult extends TelemetrySummary, NewEvents {
  /** Says that `events` were shortened to fit. */
  events_hint?: string;
  /** The chart, in base64. */
  png?: string;
}

/** @limit Names in `fields` of `telemetry`. @past Refused. */
const MAX_FIELDS = 64;
const field = (description?: string): ReturnType<typeof text> => text(description, 256);

export const telemetryTool = defineTool({
  name: "telemetry",
  description:
    "Analyse printed numbers (JSON, key=value, plotter rows): statistics, trend, gaps, outliers, oscillation, step response.",
  effect: "none",
  input: {
    connection,
    /** Only these, in this order and in any letter case. */
    fields: list(field(), MAX_FIELDS),
    since: text("As for log"),
    /** Read only what came before this. */
    before: text(),
    time_field: field("The device's clock. Default: receipt time"),
    /** The unit of `time_field`. Default: guessed. */
    time_unit: choice(TIME_UNITS),
    /** The field whose changes are steps. */
    setpoint_field: field("Default: sp, setpoint or target"),
    plot: flag("Add a PNG chart"),
  },
  async run(args, call): Promise<Reply<TelemetryResult>> {
    const output = call.workspace.connections.output(args.connection);
    const { readTelemetry } = await import("../telemetry/telemetry.ts");
    const { shortenEvents } = await import("../telemetry/summary.ts");
    const chartFolder = args.plot ? join(call.workspace.stateDir, "charts") : undefined;
    const { reply, png } = await readTelemetry(output, args, chartFolder, call.signal);
    // Events count towards the reply's limit of 4 kB, so they are shortened first.
    const newEvents = shortenEvents(await takeNewEvents(output, call));
    const named = { connection: output.name };
    return { fields: { ...named, ...reply({ ...named, ...newEvents }), ...newEvents, png: png?.toString("base64") } };
  },
});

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

/**
 * Nested JSON and lists give fields such as `imu.x.0`. Bare columns are `value 1`, `value 2` and so on, unless a header
 * names them. Teleplot's time is the field `timestamp`. Free wording, such as `Altitude = 12 m`, counts once it has
 * come three times. Sensors that print the same names in turn get a field each, and so does a value in another unit. A
 * point is always a decimal point, and `temp=23,5` is `invalid`. A last line without its ending is not read yet, unless
 * it is whole JSON.
 *
 * Lists such as `acc: (0.1, 0.2)`, Python tuples, dated rows and Teleplot's `xy` are read too, and a row's date can be
 * `time_field`. Like `log`, it moves no cursor, and works by name after a close or a restart. A chart has up to five
 * fields that vary. With more than eight samples to a pixel, it shows their mean over a band of their range.
 *
 * The device's clock may wrap at 16, 24, 31 or 32 bits. Any other step back is a reboot, which is bridged with receipt
 * time. Its unit comes from `time_unit`, from the field's name or value, or from the pace at which lines arrived. A
 * single garbled time is ignored.
 *
 * A step's final value is the setpoint, unless the response has held another level for as long as it took to get there.
 * For a second-order step with damping from 0.1 to 0.7 and five samples in its rise, the figures are within 2% of the
 * analytic ones. Noise of 1% of the step brings errors of about 1%, and at times 10%. Settling time jumps by half a
 * period when a peak lies at the edge of the band.
 */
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

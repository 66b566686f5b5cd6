import type { Field } from "./field-report.ts";
import type { QueriedSamples } from "./query.ts";
import type { StepResponse } from "./step-response.ts";

const FORMAT_HINT =
  'Print one a line, as {"temp":23.5}, temp=23.5, temp:23.5 or 23.5,40, with a decimal point and no digit groups. `log` shows what came.';
const LINES_SHOWN = 3;

/** Returns the caveats that a reader needs in order to interpret the figures. */
export function notesOn(queried: QueriedSamples, fields: Field[], steps: StepResponse[], hasLoop: boolean): string[] {
  const { store, deviceClock, unread, unreadLines, lines } = queried;
  const { samples, inBursts, setpoint, changes, changesDropped, unaskedSetpoint } = store;
  const stride = Math.max(1, ...fields.map(({ trace }) => trace.stride));
  const unreadable = fields.find(({ series }) => series.invalid > series.count)?.series.name;
  const notes = [
    samples <= lines / 10 && `${samples === 0 ? "No line is a sample" : "Few lines are samples"}. ${FORMAT_HINT}`,
    ...unreadLines
      .slice(0, LINES_SHOWN)
      .map(({ count, example }) => `${count} lines like this were not understood: ${example}`),
    unreadLines.length > LINES_SHOWN &&
      `${unreadLines.length - LINES_SHOWN} more kinds of line with numbers were not understood.`,
    unread > 0 && `The oldest ${unread} bytes were not read. \`since\` reaches them.`,
    unreadable !== undefined &&
      `Most values of ${unreadable} are no numbers: nan, null, or as in 23,5 or 101 325, which could be one number or two.`,
    !deviceClock &&
      inBursts > samples / 2 &&
      fields.some(({ interval, series }) => series.count > 2 && interval < 2e-4) &&
      "Lines arrived in bursts, so times are rough. Give time_field if the device prints its clock.",
    deviceClock?.first &&
      deviceClock.unit.guessed &&
      `The unit of ${deviceClock.first.name} is a guess. Give time_unit if it is not ${deviceClock.unit.unit}.`,
    deviceClock && samples > 1 && store.lastTicks === 0 && "time_field never advances, so all times are zero.",
    stride > 1 &&
      `Statistics are exact, but the rest comes from means of ${stride} samples. Narrow since, before or fields for more detail.`,
    unaskedSetpoint !== undefined && `For step responses, add ${unaskedSetpoint} to \`fields\`.`,
    setpoint && !hasLoop && `No field follows ${setpoint.name}. Name the measured one in \`fields\`.`,
    hasLoop &&
      changes.length === 0 &&
      `${setpoint?.name} does not change in this span.${steps.length > 0 ? " The step is from the first measured value." : ""}`,
    hasLoop &&
      changes.length > 10 * Math.max(1, steps.length) &&
      changes.length > (setpoint?.count ?? 0) / 2 &&
      `${setpoint?.name} changes all the time, so step figures mean little.`,
    changesDropped > 0 && `The oldest ${changesDropped} setpoint changes were not looked at.`,
    steps.at(-1)?.settled === false && "The last step has not settled, so its figures may still change.",
  ];
  return notes.filter((note) => typeof note === "string");
}

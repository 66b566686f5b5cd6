import { type BenchError, invalidArgument, unsupported } from "../../base/errors.ts";
import type { LineSettings } from "../transport.ts";

const MAX_BAUD = 2 ** 31 - 1;
/** Drivers report the rate that their divisor really gives. A UART copes with about this much difference. */
const BAUD_TOLERANCE = 0.03;

/** A rate of 0 would hang up the line, and over RFC 2217 it is a question. */
export function checkBaud(baud: number): void {
  if (Number.isInteger(baud) && baud >= 1 && baud <= MAX_BAUD) return;
  throw invalidArgument(`${baud} is not a baud rate.`, `Give a whole number from 1 to ${MAX_BAUD}, such as 115200.`);
}

/** The error for settings that read back differently from how they were set, if any did. */
export function settingsMismatch(
  port: string,
  wanted: LineSettings,
  actual: Partial<Record<keyof LineSettings, string | number>>,
): BenchError | undefined {
  const refused = (Object.keys(actual) as (keyof LineSettings)[]).filter((name) =>
    name === "baud"
      ? Math.abs(Number(actual.baud) - wanted.baud) > wanted.baud * BAUD_TOLERANCE
      : actual[name] !== wanted[name],
  );
  if (refused.length === 0) return undefined;
  const list = refused.map((name) => `${name} ${wanted[name]} (it chose ${actual[name]})`).join(", ");
  return unsupported(`${port} refused ${list}.`, "Choose settings that this adapter supports, or use another adapter.");
}

export function settingsRejected(port: string, settings: LineSettings, cause: string): BenchError {
  const { baud, data_bits, parity, stop_bits, flow_control } = settings;
  return unsupported(
    `${port} refused baud ${baud}, data_bits ${data_bits}, parity ${parity}, stop_bits ${stop_bits}, flow_control ${flow_control} (${cause}).`,
    "Choose settings that this adapter supports, or use another adapter.",
  );
}

import { EXAMPLE_LINES } from "../../base/config-examples.ts";
// A flasher that is not told which debug probe to use takes the first that it finds.
import { BenchError } from "../../base/errors.ts";
import { listProbes } from "../../devices/probes.ts";
import type { UploadRequest } from "../toolchain.ts";

/** Whether the board's probe has another of its kind beside it. With no `serial`, any two of a kind count. */
export async function hasTwinProbe(serial: string | undefined): Promise<boolean> {
  const attached = await listProbes();
  const plain = (number = ""): string => number.toUpperCase().replace(/^0+/, "");
  const own = serial && attached.find(({ serial_number }) => plain(serial_number) === plain(serial));
  if (own) return attached.some((other) => other !== own && other.name === own.name);
  // Most ESP32 boards show a probe, which no other chip's flasher can use.
  const kinds = attached.map(({ name }) => name).filter((name) => !name.startsWith("Espressif"));
  return serial ? kinds.length > 0 : new Set(kinds).size < kinds.length;
}

/** A J-Link gives twelve digits over USB. */
export function isJlinkSerial(serial: string): boolean {
  return /^\d{12}$/.test(serial);
}

/** SEGGER's and Nordic's tools take a J-Link's number without the zeros that USB puts before it. */
export function jlinkSerial(serial: string): string {
  return serial.replace(/^0+(?=\d+$)/, "");
}

/** Before 0.12, OpenOCD has no `adapter serial`. That may stop a flash only if another probe could be taken. */
export function openocdSerialCommand(serial: string, { hasTwinProbe }: UploadRequest): string {
  return hasTwinProbe ? `adapter serial ${serial}` : `catch {adapter serial ${serial}}`;
}

/** Call when `flasher` gets no serial number. Throws if it could then write to another board. */
export function refuseTwinProbes(
  flasher: string,
  { probeSerial, hasTwinProbe }: Pick<UploadRequest, "probeSerial" | "hasTwinProbe">,
): void {
  if (!hasTwinProbe) return;
  throw new BenchError(
    "ambiguous_probe",
    `Several probes of one kind are attached, and ${flasher} could reach the other board.`,
    probeSerial
      ? `Unplug the other, or give a command that takes the probe's serial number, such as ${EXAMPLE_LINES.flashByProbe}.`
      : `Name the probe's own serial port, or set ${EXAMPLE_LINES.serialNumber}.`,
  );
}

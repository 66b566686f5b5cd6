import { EXAMPLE_LINES } from "../base/config-examples.ts";
import { invalidArgument, unsupported } from "../base/errors.ts";

// Targets and ports may hold no shell characters, because make, SCons and CMake hand their arguments to a shell.
const TARGET = /^\w[\w.:,=@/+-]{0,499}$/;
const DEVICE = /^(?:\\\\\.\\\w+|[\p{L}\p{N}_/.][\p{L}\p{N}_/.:,=@+#-]*)$/u;
const NETWORK_PORT = /^(?:tcp|rfc2217):\/\/(?:\w[\w.-]*|\[[\da-f:.]+\]):\d+\/?(?:\?[\w=.]+)?$/i;
/** Programs that put their arguments into a shell's command line. */
const JOINS_ARGUMENTS = /(?:^|[\\/])(?:ssh|g?make|pio|platformio)(?:\.exe)?$/i;

/** The port of a flasher that finds its board through a debug probe, and is told of no serial port. */
export const NO_PORT = "probe://";

export function checkTarget(target: string | undefined): void {
  if (target === undefined || (TARGET.test(target) && !target.includes(".."))) return;
  throw invalidArgument(
    `${JSON.stringify(target)} is not a target's name.`,
    "Give a chip, environment, FQBN or board, such as esp32s3 or arduino:avr:uno. It starts with a letter or digit, and may hold . _ - : , = @ / +",
  );
}

/** False if a shell may split the port at its spaces: in a script, a make variable or a remote command. */
function keepsPortWhole(command: string[]): boolean {
  const ownArgument = /^(?:-[\w-]+=?)?\{port\}$/;
  return command.every((word) => (word.includes("{port}") ? ownArgument.test(word) : !JOINS_ARGUMENTS.test(word)));
}

/** `command` is the one under [firmware] that gets the port, if no toolchain's flasher does. */
export function checkPort(port: string, command?: string[]): void {
  const device = command && keepsPortWhole(command) ? port.replaceAll(" ", "_") : port;
  if (port === NO_PORT || (port.includes("://") ? NETWORK_PORT.test(port) : DEVICE.test(device))) return;
  throw invalidArgument(
    `${JSON.stringify(port)} cannot be given to a flasher.`,
    "Use a device path without spaces or shell characters, COMn, tcp://HOST:PORT or rfc2217://HOST:PORT.",
  );
}

/** A USB device chooses its own serial number, and a flasher hands it to Tcl or a shell. */
export function checkProbeSerial(serial: string): string {
  if (/^\w[\w.:-]*$/.test(serial)) return serial;
  throw invalidArgument(
    `The probe's serial number ${JSON.stringify(serial)} cannot be given to a flasher.`,
    `Update the probe's firmware, or flash through OpenOCD, with ${EXAMPLE_LINES.openocdFiles}.`,
  );
}

export type Flasher = "esptool" | "avrdude" | "other";

/** The port as this flasher spells it. */
export function portFor(flasher: Flasher, port: string): string {
  const [, scheme, address] = /^(\w+):\/\/(.*?)\/?$/.exec(port) ?? [];
  if (!scheme || port === NO_PORT || flasher === "other") return port;
  const raw = scheme.toLowerCase() === "tcp";
  if (flasher === "esptool") return `${raw ? "socket" : "rfc2217"}://${address}`;
  if (raw) return `net:${address}`;
  throw unsupported(
    `avrdude does not speak RFC 2217, so it cannot flash ${port}.`,
    "Serve the board as a raw TCP port that resets it on connection and use tcp://, or plug it into this computer.",
  );
}

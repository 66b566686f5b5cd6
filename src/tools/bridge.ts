import { invalidArgument } from "../base/errors.ts";
import { BRIDGE_REPLY_MS, Bridge, type BridgeAnswer, type BridgeResult } from "../connection/bridge.ts";
import { BRIDGE } from "../guard/bridge.ts";
import { HIGHEST_PIN } from "../guard/section.ts";
import { type Argument, choice, decimal, integer, list, required, text, withDefault } from "./arguments.ts";
import { connection, milliseconds } from "./shared-arguments.ts";
import { type Call, defineTool, type Reply } from "./tool.ts";

export interface I2cReadResult extends BridgeResult {
  /** The bytes that were read. */
  data?: number[];
}

export interface GpioResult extends BridgeResult {
  /** The level that mode IN read. */
  value?: number;
}

const POLICY = { effect: "device", dryRun: "guarded", writesWholeMessages: true, step: "recorded" } as const;
/** @limit `data` of `i2c_write`. @past Refused. */
const MAX_DATA_BYTES = 256;
/** @limit `length` of `i2c_read`. @past Refused. */
const MAX_READ_BYTES = 255;

const address = required(integer(0, 0x7f, '7 bits, such as 118 or "0x76"'));
const timeout_ms = milliseconds(`For the OK or ERR line. Default ${BRIDGE_REPLY_MS}`);

const LEVELS: Record<string, number> = { 0: 0, 1: 1, false: 0, true: 1, low: 0, high: 1 };
const level: Argument<number, false> = {
  ...integer(0, 1, "0 or 1, for OUT"),
  read(value, name) {
    const found = Object.entries(LEVELS).find(([word]) => word === String(value).toLowerCase());
    if (found) return found[1];
    throw invalidArgument(`${name} must be 0 or 1.`, "Give 0 for low, or 1 for high.");
  },
};

async function overBridge<Read>(
  args: { connection?: string; timeout_ms?: number },
  { workspace, signal }: Call,
  command: (bridge: Bridge) => Promise<BridgeAnswer<Read>>,
): Promise<Reply<BridgeResult & Partial<Read>>> {
  const port = workspace.connections.get(args.connection);
  return { ...(await command(new Bridge(port, signal, args.timeout_ms))), about: port };
}

/**
 * A read first writes its register byte, which a port expander or multiplexer takes for a write. So at 0x20 to 0x27,
 * 0x38 to 0x3F and 0x70 to 0x77 it is a dry run, unless the guard's `i2c_read` or `i2c_write` lists the address. It is
 * also one at the reserved addresses below 0x08 and above 0x77.
 */
const i2cRead = defineTool({
  name: "i2c_read",
  description: "Read registers of an I2C part through the firmware on a guarded port.",
  ...POLICY,
  destructive: false,
  input: {
    connection,
    address,
    /** The first register. */
    register: required(integer(0, 0xff)),
    /** How many bytes to read. */
    length: withDefault(1, integer(1, MAX_READ_BYTES)),
    timeout_ms,
  },
  run: (args, call): Promise<Reply<I2cReadResult>> =>
    overBridge(args, call, (bridge) => bridge.readI2c(args.address, args.register, args.length)),
});

export const I2C_WRITE = {
  address,
  data: required(list(integer(0, 0xff), MAX_DATA_BYTES, "The register, then its bytes")),
};

export function i2cWriteLine(args: { address: number; data: number[] }): string {
  if (args.data.length === 0) throw invalidArgument("data is empty.", "Give the register and its bytes.");
  return BRIDGE.i2cWrite(args.address, args.data);
}

const i2cWrite = defineTool({
  name: "i2c_write",
  description:
    "Write to a whitelisted I2C address. The first call is a dry run that returns would_send and a token: check it against the datasheet, then repeat the call with the token.",
  ...POLICY,
  input: { connection, ...I2C_WRITE, timeout_ms },
  run: (args, call): Promise<Reply<BridgeResult>> =>
    overBridge(args, call, (bridge) => bridge.command(i2cWriteLine(args))),
});

/**
 * Firmware may read a pin by making it an input. So reading a pin in the guard's `never_drive` is a dry run, and
 * reading a flash or USB pin of its `chip` is refused. Driving a strapping or console pin gives a warning. A module may
 * reserve more pins than its chip: list those in `never_drive`.
 */
const gpio = defineTool({
  name: "gpio",
  description: "Read a pin (IN), or drive it (OUT), which is a dry run first. Power, flash and USB pins are refused.",
  ...POLICY,
  input: {
    connection,
    /** The GPIO number. */
    pin: required(integer(0, HIGHEST_PIN)),
    /** `IN` reads it, and `OUT` drives it. */
    mode: required(choice(["IN", "OUT"])),
    value: level,
    timeout_ms,
  },
  async run(args, call): Promise<Reply<GpioResult>> {
    const { pin, mode, value } = args;
    if (mode === "OUT") return overBridge(args, call, (bridge) => bridge.drivePin(pin, value));
    if (value !== undefined) throw invalidArgument("Mode IN takes no value.", "Leave it out, or use OUT.");
    return overBridge(args, call, (bridge) => bridge.readPin(pin));
  },
});

/**
 * `max_step` is measured from the last value sent, which survives a close and, under the same connection name, a
 * restart of the server. A boot sets it to `initial`, but `reset` with mode `none` does not.
 */
const setpoint = defineTool({
  name: "setpoint",
  description:
    "Set a target or a gain of the firmware's control loop, within the bounds that status shows. The firmware controls: change one value, then watch telemetry.",
  ...POLICY,
  input: {
    connection,
    /** A name under the guard's `setpoints`. */
    name: required(text()),
    /** Its new value. */
    value: required(decimal()),
    timeout_ms,
  },
  run: (args, call): Promise<Reply<BridgeResult>> =>
    overBridge(args, call, (bridge) => bridge.setSetpoint(args.name, args.value)),
});

export const BRIDGE_TOOLS = [i2cRead, i2cWrite, gpio, setpoint] as const;

import { BenchError, invalidArgument } from "../base/errors.ts";
import { nearestName } from "../base/nearest.ts";
import type { Connection } from "../connection/connection.ts";
import { LINE_ENDINGS } from "../connection/settings.ts";
import { Wait } from "../connection/wait/wait.ts";
import { deadlineAfter } from "../connection/writer.ts";
import { BRIDGE } from "../guard/bridge.ts";
import type { Rules } from "../guard/rules.ts";
import { HIGHEST_PIN } from "../guard/section.ts";
import { type Argument, choice, decimal, integer, list, required, text, withDefault } from "./arguments.ts";
import { connection, milliseconds } from "./shared-arguments.ts";
import { type Call, defineTool, type Reply } from "./tool.ts";

const REPLY_MS = 1000;
const MAX_DATA_BYTES = 256;
const SHOWN_BYTES = 512;

const address = required(integer(0, 0x7f, '7 bits, such as 118 or "0x76"'));
const timeout_ms = milliseconds(`For the OK or ERR line. Default ${REPLY_MS}`);

const LEVELS: Record<string, number> = { 0: 0, 1: 1, false: 0, true: 1, low: 0, high: 1 };
const level: Argument<number, false> = {
  ...integer(0, 1, "0 or 1, for OUT"),
  read(value, name) {
    const found = Object.entries(LEVELS).find(([word]) => word === String(value).toLowerCase());
    if (found) return found[1];
    throw invalidArgument(`${name} must be 0 or 1.`, "Give 0 for low, or 1 for high.");
  },
};

interface Destination {
  connection?: string;
  timeout_ms?: number;
}

/** The value that a read expects after the `=`. */
interface Reading {
  pattern: string;
  fields(value: string): object;
}

/** On any other port nothing would check these lines, though the tool's name promises it. */
function guarded({ connection: name }: Destination, { workspace }: Call): { port: Connection; rules: Rules } {
  const port = workspace.connections.get(name);
  if (port.gate.rules) return { port, rules: port.gate.rules };
  throw new BenchError(
    "unsupported",
    `No [[guard]] in benchwire.toml matches ${port.name}, so it has no bounds to check.`,
    "Name a guarded connection. `status` shows the guards.",
  );
}

/** Sends one line and looks for its answer among the telemetry. It moves no cursor, so that nothing else is passed over. */
async function exchange(args: Destination, call: Call, line: string, reading?: Reading): Promise<Reply> {
  const { port } = guarded(args, call);
  const { signal } = call;
  const sent = line + LINE_ENDINGS[port.settings.eol];
  // A read takes neither a late answer to another line nor half of its own.
  const success = reading ? `OK(?: +(?i:${line}))? *= *(${reading.pattern}) *` : String.raw`OK\b.*`;
  const until = [String.raw`^(ERR(?:OR)?\b.*|${success})$`];
  const wait = await Wait.prepare({
    until,
    match: "regex",
    timeout_ms: args.timeout_ms ?? REPLY_MS,
    max_bytes: SHOWN_BYTES,
  });
  const deadlineMs = deadlineAfter(args.timeout_ms);
  return port.exchange(signal, deadlineMs, async () => {
    const from = port.journal.end;
    await port.write(Buffer.from(sent), signal, { deadlineMs });
    const waited = await wait.run(port, { from, signal, onPort: true });
    const [reply, value] = waited.groups ?? [];
    const ok = reply?.startsWith("OK") ?? false;
    const answer = reply
      ? { reply, ...(value && reading?.fields(value)) }
      : {
          stop: waited.stop,
          text: (await wait.result(port, waited)).text,
          hint: "It was sent, but no OK or ERR line came, so whether it took effect is unknown.",
        };
    return { fields: { ok, sent, ...answer }, about: port, sighting: waited.sighting };
  });
}

const i2cRead = defineTool({
  name: "i2c_read",
  description: "Read registers of an I2C part through the firmware on a guarded port.",
  effect: "device",
  destructive: false,
  input: {
    connection,
    address,
    register: required(integer(0, 0xff)),
    length: withDefault(1, integer(1, 0xff)),
    timeout_ms,
  },
  run: async (args, call) =>
    exchange(args, call, BRIDGE.i2cRead(args.address, args.register, args.length), {
      pattern: `[[:xdigit:]]{2}(?:,[[:xdigit:]]{2}){${args.length - 1}}`,
      fields: (bytes) => ({ data: [...Buffer.from(bytes.replaceAll(",", ""), "hex")] }),
    }),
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
  effect: "device",
  input: { connection, ...I2C_WRITE, timeout_ms },
  run: async (args, call) => exchange(args, call, i2cWriteLine(args)),
});

const gpio = defineTool({
  name: "gpio",
  description: "Read a pin (IN), or drive it (OUT), which is a dry run first. Power, flash and USB pins are refused.",
  effect: "device",
  input: {
    connection,
    pin: required(integer(0, HIGHEST_PIN)),
    mode: required(choice(["IN", "OUT"])),
    value: level,
    timeout_ms,
  },
  async run(args, call) {
    const { pin, mode, value } = args;
    if (mode === "IN" && value !== undefined)
      throw invalidArgument("Mode IN takes no value.", "Leave it out, or use OUT.");
    if (mode === "IN")
      return exchange(args, call, BRIDGE.gpio(pin), { pattern: "[01]", fields: (read) => ({ value: Number(read) }) });
    // A pin that can never be driven is the first thing to say.
    const line = BRIDGE.gpio(pin, value ?? 0);
    if (value !== undefined) return exchange(args, call, line);
    guarded(args, call).rules.check(line, true);
    throw invalidArgument("Mode OUT needs a value.", "Give value 0 or 1.");
  },
});

const setpoint = defineTool({
  name: "setpoint",
  description:
    "Set a target or a gain of the firmware's control loop, within the bounds that status shows. The firmware controls: change one value, then watch telemetry.",
  effect: "device",
  input: { connection, name: required(text()), value: required(decimal()), timeout_ms },
  async run(args, call) {
    const { setpoints } = guarded(args, call).rules;
    const named =
      setpoints.find(({ name }) => name === args.name) ??
      setpoints.find(({ name }) => name.toLowerCase() === args.name.toLowerCase());
    if (named) return exchange(args, call, named.lineFor(args.value));
    const names = setpoints.map(({ name }) => name);
    const nearest = nearestName(args.name, names);
    throw invalidArgument(
      `This port has no setpoint "${args.name}".${nearest ? ` Did you mean "${nearest}"?` : ""}`,
      nearest
        ? `It has: ${names.join(", ")}.`
        : "The user defines them under [guard.setpoints.NAME] in benchwire.toml.",
    );
  },
});

export const BRIDGE_TOOLS = [i2cRead, i2cWrite, gpio, setpoint];

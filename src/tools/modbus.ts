import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "../connection/connection.ts";
import { PortConnection } from "../connection/port/port-connection.ts";
import { Wait } from "../connection/wait/wait.ts";
import { deadlineAfter } from "../connection/writer.ts";
import { readBytes } from "../journal/read-bytes.ts";
import { MODBUS_TYPES, WORD_ORDERS } from "../protocol/modbus/registers.ts";
import { modbusRequest } from "../protocol/modbus/request.ts";
import { type Argument, choice, integer, list, required, text } from "./arguments.ts";
import { connection, milliseconds } from "./shared-arguments.ts";
import { defineTool } from "./tool.ts";
import { protocolFor, waitedReply } from "./waiting.ts";

const MAX_VALUES = 1968;
const DEFAULT_TIMEOUT_MS = 2000;
/** The longest reply, which is in ASCII. At a low rate it takes longer than the timeout. */
const MAX_REPLY_BYTES = 513;
/** Units answer no broadcast, and the specification has the master leave them this long to act on one. */
const TURNAROUND_MS = 100;

const EXCEPTION_HINTS: Record<string, string> = {
  illegal_function: "Try the other function for this: 4 for 3, 2 for 1, 16 for 6, 15 for 5, or the reverse.",
  illegal_data_address: "Every address in the range must exist. They count from 0: a manual's 40001 or 30001 is 0.",
  illegal_data_value: "The unit refuses this count or value. Try fewer at once, or check the range in its manual.",
  acknowledge: "The unit has begun a long operation. Do not repeat the request: read its state later.",
  server_device_busy: "Try again later.",
};

/** The request checks each value against its type, and takes booleans for coils and text for long integers. */
const value: Argument<number | string | boolean, false> = {
  schema: { type: "number" },
  required: false,
  read: (given, name) => (typeof given === "number" || typeof given === "boolean" ? given : text().read(given, name)),
};

/** Listed as a number, though a name is taken too. */
const functionCode: Argument<string, false> = {
  ...text(),
  schema: {
    type: "integer",
    description:
      "Read: 1 coils, 2 discrete inputs, 3 holding, 4 input registers. Write: 5 coil, 6 register, 15 coils, 16 registers",
  },
};

/** RTU tells frames apart by 3.5 characters of silence, and by at least 1.75 ms. */
async function leaveGap(target: Connection, signal: AbortSignal): Promise<void> {
  const gapMs = target instanceof PortConnection ? Math.max(1.75, (3.5 * 11 * 1000) / target.settings.baud) : 0;
  const leftMs = target.lastHeardMs + gapMs - performance.now();
  if (leftMs > 0) await sleep(Math.ceil(leftMs), undefined, { signal });
}

export const modbusTool = defineTool({
  name: "modbus",
  description:
    "Make one Modbus request and get decoded values or the exception. RTU, unless the connection's protocol is modbus_ascii.",
  effect: "device",
  input: {
    connection,
    unit: required(integer(0, 255)),
    function: required(functionCode),
    address: required(integer(0, 0xffff, "From 0: a manual's 40001 is 0")),
    count: integer(1, 2000, "Values of type. Default 1"),
    values: list(value, MAX_VALUES),
    type: choice(MODBUS_TYPES, "Default uint16"),
    word_order: choice(WORD_ORDERS),
    timeout_ms: milliseconds(`Default ${DEFAULT_TIMEOUT_MS}`),
  },
  async run(args, { workspace, caller, signal }) {
    const target = workspace.connections.get(args.connection);
    const { payload, broadcast, isReply, decode } = modbusRequest(args);
    const own = protocolFor(workspace, target);
    // These options of the connection's framing would disguise the reply, or end the wait before it.
    const framing = { include_terminators: false, max_frames: Number.MAX_SAFE_INTEGER };
    const protocol = protocolFor(
      workspace,
      target,
      own?.type.startsWith("modbus") ? { framing } : { protocol: "modbus_rtu" },
    );
    const bytes = protocol?.encode(payload) ?? payload;
    const timeout_ms = args.timeout_ms ?? DEFAULT_TIMEOUT_MS + target.wireMs(bytes.length + MAX_REPLY_BYTES);
    const wait = await Wait.prepare({ timeout_ms }, protocol);
    const deadlineMs = deadlineAfter(args.timeout_ms);
    return target.exchange(signal, deadlineMs, async () => {
      await leaveGap(target, signal);
      const from = target.journal.end;
      await target.write(bytes, signal, { deadlineMs });
      if (broadcast) {
        await sleep(target.wireMs(bytes.length) + TURNAROUND_MS, undefined, { signal });
        return { fields: { ok: true, broadcast }, about: target };
      }
      const waited = await wait.run(target, { from, signal, onPort: false, request: payload, isReply });
      const reply = await waitedReply(target, wait, waited, caller, true);
      const answer = waited.frames?.last && decode(waited.frames.last.payload);
      if (answer && "exception" in answer)
        return { ...reply, fields: { ok: false, ...answer, hint: EXCEPTION_HINTS[answer.exception.name] } };
      if (answer) return { ...reply, fields: { ok: true, ...answer } };
      if (waited.stop === "disconnect") return { ...reply, fields: { ok: false, ...reply.fields } };
      const heard = readBytes(target.journal, from, Math.min(target.journal.end, from + bytes.length + 1));
      const silent = heard.length === 0 || heard.equals(bytes);
      const other = protocol?.type === "modbus_rtu" ? "modbus_ascii" : "modbus_rtu";
      const hint = silent
        ? `Unit ${args.unit} did not answer ${protocol?.type}. Check the unit number, baud and parity (even is usual), or try control with protocol "${other}".`
        : "Bytes came, but no valid reply from this unit. Check baud and parity, and that no other master is on the line.";
      return { ...reply, fields: { ok: false, ...reply.fields, hint } };
    });
  },
});

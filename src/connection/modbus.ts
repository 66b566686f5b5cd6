import { setTimeout as sleep } from "node:timers/promises";
import { readBytes } from "../journal/read-bytes.ts";
import type { ProtocolsSection } from "../protocol/framing-spec.ts";
import type { ModbusException } from "../protocol/modbus/messages.ts";
import { type ModbusArguments, modbusRequest } from "../protocol/modbus/request.ts";
import { type Protocol, resolveProtocol } from "../protocol/protocol.ts";
import type { Connection } from "./connection.ts";
import { Wait, type Waited } from "./wait/wait.ts";
import { deadlineAfter } from "./writer.ts";

export interface ModbusOutcome {
  /** The unit answered without an exception, or the request was a broadcast. */
  ok: boolean;
  /** Unit 0 was addressed, so no reply was awaited. */
  broadcast?: true;
  /** What a read returned. A 64-bit integer that a number cannot hold is a string. */
  values?: (number | string)[];
  /** How many registers or coils a write changed, starting at `address`. */
  written?: number;
  /** The first address that was written. */
  address?: number;
  /** The unit's refusal. */
  exception?: ModbusException;
  /** After a failure, what to try. */
  hint?: string;
}

export interface ModbusTransaction {
  outcome: ModbusOutcome;
  /** Whether the unit replied, if only with an exception. */
  answered: boolean;
  wait: Wait;
  /** Absent for a broadcast. */
  waited?: Waited;
}

export const MODBUS_TIMEOUT_MS = 2000;
/** The longest reply, in ASCII. At a low baud rate its time on the wire exceeds the default timeout. */
const MAX_REPLY_BYTES = 513;
/** Units do not answer a broadcast. The specification has the master give them this long to act on it. */
const TURNAROUND_MS = 100;

const EXCEPTION_HINTS: Record<string, string> = {
  illegal_function: "Try the other function for this: 4 for 3, 2 for 1, 16 for 6, 15 for 5, or the reverse.",
  illegal_data_address: "Every address in the range must exist. They count from 0: a manual's 40001 or 30001 is 0.",
  illegal_data_value: "The unit refuses this count or value. Try fewer at once, or check the range in its manual.",
  acknowledge: "The unit has begun a long operation. Do not repeat the request: read its state later.",
  server_device_busy: "Try again later.",
};

/** RTU tells frames apart by 3.5 characters of silence, and by at least 1.75 ms. */
async function leaveGap(target: Connection, signal: AbortSignal): Promise<void> {
  const gapMs = target.line ? Math.max(1.75, (3.5 * 11 * 1000) / target.line.baud) : 0;
  const leftMs = target.lastHeardMs + gapMs - performance.now();
  if (leftMs > 0) await sleep(Math.ceil(leftMs), undefined, { signal });
}

/** The connection's own Modbus framing, or else RTU. */
function modbusProtocol({ settings }: Connection, protocols: ProtocolsSection): Protocol | undefined {
  const isModbus = resolveProtocol({}, settings, protocols)?.type.startsWith("modbus");
  // The connection's values for these two options could disguise the reply, or end the wait before it.
  const framing = { include_terminators: false, max_frames: Number.MAX_SAFE_INTEGER };
  return resolveProtocol(isModbus ? { framing } : { protocol: "modbus_rtu" }, settings, protocols);
}

/** `heard` is the start of what came back. Some RS-485 adapters echo the request, which is not an answer. */
function noReplyHint(unit: number, protocol: Protocol | undefined, sent: Buffer, heard: Buffer): string {
  if (heard.length > 0 && !heard.equals(sent))
    return "Bytes came, but no valid reply from this unit. Check baud and parity, and that no other master is on the line.";
  const other = protocol?.type === "modbus_rtu" ? "modbus_ascii" : "modbus_rtu";
  return `Unit ${unit} did not answer ${protocol?.type}. Check the unit number, baud and parity (even is usual), or try control with protocol "${other}".`;
}

/** Sends one request as the bus master, and waits for the unit's reply. */
export async function modbusTransaction(
  target: Connection,
  args: ModbusArguments & { timeout_ms?: number },
  protocols: ProtocolsSection,
  signal: AbortSignal,
): Promise<ModbusTransaction> {
  const { payload, broadcast, isReply, decode } = modbusRequest(args);
  const protocol = modbusProtocol(target, protocols);
  const bytes = protocol?.encode(payload) ?? payload;
  const timeout_ms = args.timeout_ms ?? MODBUS_TIMEOUT_MS + target.wireMs(bytes.length + MAX_REPLY_BYTES);
  const wait = await Wait.prepare({ timeout_ms }, protocol);
  const deadlineMs = deadlineAfter(args.timeout_ms);
  return target.exchange<ModbusTransaction>(signal, deadlineMs, async () => {
    await leaveGap(target, signal);
    const { journal } = target;
    const from = journal.end;
    await target.write(bytes, signal, { deadlineMs });
    if (broadcast) {
      await sleep(target.wireMs(bytes.length) + TURNAROUND_MS, undefined, { signal });
      return { outcome: { ok: true, broadcast }, answered: false, wait };
    }
    const waited = await wait.run(target, { from, signal, stopOnCrash: false, request: payload, isReply });
    const answer = waited.frames?.last && decode(waited.frames.last.payload);
    const ended = { answered: answer !== undefined, wait, waited };
    if (answer && "exception" in answer)
      return { ...ended, outcome: { ok: false, ...answer, hint: EXCEPTION_HINTS[answer.exception.name] } };
    if (answer) return { ...ended, outcome: { ok: true, ...answer } };
    if (waited.stop === "disconnect") return { ...ended, outcome: { ok: false } };
    const heard = readBytes(journal, from, Math.min(journal.end, from + bytes.length + 1));
    return { ...ended, outcome: { ok: false, hint: noReplyHint(args.unit, protocol, bytes, heard) } };
  });
}

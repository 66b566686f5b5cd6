// A message is the unit and the PDU: a Modbus frame without its CRC or LRC.
import { invalidArgument } from "../../base/errors.ts";

/**
 * @limit A Modbus message before its checksum.
 * @past Refused with `invalid_argument` when sent, skipped when received.
 */
export const MAX_MESSAGE_BYTES = 254;
const EXCEPTION_BIT = 0x80;
/** @limit Bits in a Modbus read. @past Refused. */
export const MAX_READ_BITS = 2000;
/** @limit Registers in a Modbus read. @past Refused. */
export const MAX_READ_REGISTERS = 125;
/** @limit Coils in a Modbus write. @past Refused. */
export const MAX_WRITE_BITS = 1968;
/** @limit Registers in a Modbus write. @past Refused. */
export const MAX_WRITE_REGISTERS = 123;

export interface ModbusException {
  /** The exception code. */
  code: number;
  /** Its name in the specification. */
  name: string;
}

const EXCEPTION_NAMES = new Map([
  [1, "illegal_function"],
  [2, "illegal_data_address"],
  [3, "illegal_data_value"],
  [4, "server_device_failure"],
  [5, "acknowledge"],
  [6, "server_device_busy"],
  [7, "negative_acknowledge"],
  [8, "memory_parity_error"],
  [10, "gateway_path_unavailable"],
  [11, "gateway_target_failed_to_respond"],
]);

export function exceptionOf(message: Buffer): ModbusException | undefined {
  const [, functionCode = 0, code = 0] = message;
  if (message.length !== 3 || !(functionCode & EXCEPTION_BIT)) return undefined;
  return { code, name: EXCEPTION_NAMES.get(code) ?? "unknown" };
}

/** A message's length: a fixed number of bytes, plus the count in the byte at `countAt`. */
type Layout = readonly [fixed: number, countAt?: number];

const COUNTED: Layout = [3, 2];

/** By function code, from the Modbus Application Protocol Specification V1.1b3, section 6. */
const LAYOUTS: Record<number, { request: Layout; reply: Layout }> = {
  1: { request: [6], reply: COUNTED },
  2: { request: [6], reply: COUNTED },
  3: { request: [6], reply: COUNTED },
  4: { request: [6], reply: COUNTED },
  5: { request: [6], reply: [6] },
  6: { request: [6], reply: [6] },
  7: { request: [2], reply: [3] },
  8: { request: [6], reply: [6] },
  11: { request: [2], reply: [6] },
  12: { request: [2], reply: COUNTED },
  15: { request: [7, 6], reply: [6] },
  16: { request: [7, 6], reply: [6] },
  17: { request: [2], reply: COUNTED },
  20: { request: COUNTED, reply: COUNTED },
  21: { request: COUNTED, reply: COUNTED },
  22: { request: [8], reply: [8] },
  23: { request: [11, 10], reply: COUNTED },
  24: { request: [4], reply: [4, 3] },
};

/**
 * Returns the length of the message at `at`, read as a request or as a reply. Until its count byte has arrived, this is
 * the minimum. Returns undefined for an unknown function.
 */
export function messageLength(data: Buffer, at: number, role: "request" | "reply"): number | undefined {
  const functionCode = data[at + 1] ?? 0;
  if (functionCode > EXCEPTION_BIT) return role === "reply" ? 3 : undefined;
  const layout = LAYOUTS[functionCode]?.[role];
  if (!layout) return undefined;
  return layout[0] + (layout[1] === undefined ? 0 : (data[at + layout[1]] ?? 0));
}

/** True if a message has the request's unit and function code. */
export function matchesRequest(request: Buffer, data: Buffer, at = 0): boolean {
  return data[at] === request[0] && ((data[at + 1] ?? 0) & ~EXCEPTION_BIT) === request[1];
}

/** True if the reply to this request repeats it, and so looks like an adapter's echo. */
export function replyRepeats(request: Buffer): boolean {
  return [5, 6, 8, 21, 22].includes(request[1] ?? 0);
}

export function refuseBadLength(message: Buffer): void {
  if (message.length >= 2 && message.length <= MAX_MESSAGE_BYTES) return;
  throw invalidArgument(
    `A Modbus message is 2 to ${MAX_MESSAGE_BYTES} bytes (unit, function, data), and this one is ${message.length}.`,
    "Use the modbus tool, which builds the request.",
  );
}

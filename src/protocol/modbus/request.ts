import { BenchError, invalidArgument, limitExceeded } from "../../base/errors.ts";
import { counted } from "../../text/counted.ts";
import { spacedHex } from "../payload.ts";
import {
  exceptionOf,
  MAX_READ_BITS,
  MAX_READ_REGISTERS,
  MAX_WRITE_BITS,
  MAX_WRITE_REGISTERS,
  type ModbusException,
  matchesRequest,
} from "./messages.ts";
import {
  type ModbusType,
  type ModbusValue,
  readRegisters,
  registersPerValue,
  type WordOrder,
  writeRegisters,
} from "./registers.ts";

interface ModbusFunction {
  code: number;
  name: string;
  item: "bit" | "register";
  /** The most items in one request, by the specification. */
  limit: number;
}

const FUNCTIONS: ModbusFunction[] = [
  { code: 1, name: "read_coils", item: "bit", limit: MAX_READ_BITS },
  { code: 2, name: "read_discrete_inputs", item: "bit", limit: MAX_READ_BITS },
  { code: 3, name: "read_holding_registers", item: "register", limit: MAX_READ_REGISTERS },
  { code: 4, name: "read_input_registers", item: "register", limit: MAX_READ_REGISTERS },
  { code: 5, name: "write_single_coil", item: "bit", limit: 1 },
  { code: 6, name: "write_single_register", item: "register", limit: 1 },
  { code: 15, name: "write_multiple_coils", item: "bit", limit: MAX_WRITE_BITS },
  { code: 16, name: "write_multiple_registers", item: "register", limit: MAX_WRITE_REGISTERS },
];

const SHORT_NAMES = new Map([
  ["write_coil", 5],
  ["write_register", 6],
  ["write_coils", 15],
  ["write_registers", 16],
]);

const ADDRESS_COUNT = 0x10000;

export interface ModbusArguments {
  unit: number;
  function: number | string;
  /** The address as sent on the wire, counted from 0. */
  address: number;
  /** How many values of `type`: 3 of float32 is 6 registers. For a string, how many registers. Default 1. */
  count?: number;
  values?: ModbusValue[];
  type?: ModbusType;
  word_order?: WordOrder;
}

export type ModbusReply =
  | { values: (number | string)[] }
  /** The number of registers or coils, and the first one's address. */
  | { written: number; address: number }
  | { exception: ModbusException };

export interface ModbusRequest {
  /** The unit and the PDU, for `encode` of either Modbus preset. */
  payload: Buffer;
  /** True for unit 0, which every unit acts on and none replies to. */
  broadcast: boolean;
  isReply(payload: Buffer): boolean;
  /** Throws `unexpected_reply` if the unit answered something other than what was asked. */
  decode(payload: Buffer): ModbusReply;
}

/** What follows the address in a request, and how to read a reply that is not an exception. */
interface Operation {
  quantity: number;
  tail: Buffer;
  decode(reply: Buffer, request: Buffer): ModbusReply | undefined;
}

function functionOf(given: number | string): ModbusFunction {
  const text = String(given).trim().toLowerCase().replace(/[ -]/g, "_");
  const code = SHORT_NAMES.get(text) ?? Number(text);
  const found = FUNCTIONS.find((candidate) => candidate.code === code || candidate.name === text);
  if (found) return found;
  throw invalidArgument(
    `Modbus function ${JSON.stringify(given)} is not one that this tool builds.`,
    `Use ${FUNCTIONS.map(({ code, name }) => `${code} (${name})`).join(", ")}; or send it as hex with a Modbus protocol.`,
  );
}

function requireInteger(name: string, value: number, min: number, max: number, hint: string): void {
  if (Number.isInteger(value) && value >= min && value <= max) return;
  throw invalidArgument(`${name} must be a whole number from ${min} to ${max}, not ${value}.`, hint);
}

function requireWithinLimit({ name, item, limit }: ModbusFunction, quantity: number): void {
  if (quantity <= limit) return;
  const message = `${name} takes at most ${counted(limit, item)}, and this needs ${quantity}.`;
  if (limit > 1) throw limitExceeded(message, "Split it into several requests.");
  throw invalidArgument(
    message,
    `Use ${item === "bit" ? "write_multiple_coils (15)" : "write_multiple_registers (16)"}.`,
  );
}

function word(value: number): Buffer {
  return Buffer.of(value >> 8, value & 0xff);
}

function packBits(values: ModbusValue[]): Buffer {
  const bytes = Buffer.alloc(Math.ceil(values.length / 8));
  values.forEach((value, index) => {
    const bit = ["0", "1", "false", "true", "off", "on"].indexOf(String(value).toLowerCase());
    if (bit === -1) throw invalidArgument(`A coil cannot be ${JSON.stringify(value)}.`, "Give 0 or 1, false or true.");
    bytes[index >> 3] = bytes.readUInt8(index >> 3) | ((bit % 2) << (index % 8));
  });
  return bytes;
}

function readOperation(modbusFunction: ModbusFunction, args: ModbusArguments): Operation {
  const { count = 1, type = "uint16", word_order = "big" } = args;
  if (args.values?.length) {
    throw invalidArgument(
      `${modbusFunction.name} does not write values.`,
      "Leave values out, or use a write function.",
    );
  }
  if (args.unit === 0) throw invalidArgument("Unit 0 is a broadcast, which no unit answers.", "Name the unit to read.");
  requireInteger("count", count, 1, ADDRESS_COUNT, "Give the number of values to read.");
  const bits = modbusFunction.item === "bit";
  const quantity = bits ? count : count * registersPerValue(type);
  requireWithinLimit(modbusFunction, quantity);
  const byteCount = bits ? Math.ceil(quantity / 8) : 2 * quantity;
  return {
    quantity,
    tail: word(quantity),
    decode(reply) {
      const data = reply.subarray(3);
      if (reply[2] !== byteCount || data.length !== byteCount) return undefined;
      if (!bits) return { values: readRegisters(data, type, word_order) };
      return { values: Array.from({ length: count }, (_, index) => (data.readUInt8(index >> 3) >> (index % 8)) & 1) };
    },
  };
}

function writeOperation(modbusFunction: ModbusFunction, args: ModbusArguments): Operation {
  const { address, values = [], type = "uint16", word_order = "big" } = args;
  const bits = modbusFunction.item === "bit";
  const data = values.length === 0 || bits ? packBits(values) : writeRegisters(values, type, word_order);
  if (data.length === 0) throw invalidArgument(`${modbusFunction.name} needs values.`, "Give the values to write.");
  const needed = bits ? values.length : data.length / 2;
  const isText = !bits && type === "string";
  const count = args.count ?? (isText ? needed : values.length);
  if (isText ? !Number.isInteger(count) || count < needed : count !== values.length) {
    throw invalidArgument(`count is ${count}, which does not fit the values given.`, "Leave count out when writing.");
  }
  const quantity = isText ? count : needed;
  requireWithinLimit(modbusFunction, quantity);
  const padded = isText ? Buffer.concat([data], 2 * quantity) : data;
  const single = bits ? word(data[0] ? 0xff00 : 0) : padded;
  return {
    quantity,
    tail: modbusFunction.limit === 1 ? single : Buffer.concat([word(quantity), Buffer.of(padded.length), padded]),
    decode: (reply, request) => (reply.equals(request.subarray(0, 6)) ? { written: quantity, address } : undefined),
  };
}

export function modbusRequest(args: ModbusArguments): ModbusRequest {
  const { unit, address } = args;
  const modbusFunction = functionOf(args.function);
  // 248 to 255 are reserved, but meters do use them as an address that any unit answers.
  requireInteger("unit", unit, 0, 255, "Units are usually 1 to 247, and 0 is a broadcast.");
  requireInteger("address", address, 0, ADDRESS_COUNT - 1, "Addresses count from 0: a manual's 40001 is address 0.");
  const { quantity, tail, decode } = (modbusFunction.code <= 4 ? readOperation : writeOperation)(modbusFunction, args);
  if (address + quantity > ADDRESS_COUNT) {
    throw invalidArgument(
      `${quantity} ${modbusFunction.item}s from address ${address} run past the last address, ${ADDRESS_COUNT - 1}.`,
      "Lower the address or the count.",
    );
  }
  const payload = Buffer.concat([Buffer.of(unit, modbusFunction.code), word(address), tail]);
  const decoded = (reply: Buffer): ModbusReply | undefined => {
    if (!matchesRequest(payload, reply)) return undefined;
    const exception = exceptionOf(reply);
    return exception ? { exception } : decode(reply, payload);
  };
  return {
    payload,
    broadcast: unit === 0,
    isReply: (reply) => matchesRequest(payload, reply) && (!reply.equals(payload) || decoded(reply) !== undefined),
    decode(reply) {
      const result = decoded(reply);
      if (result) return result;
      throw new BenchError(
        "unexpected_reply",
        `Unit ${unit} answered ${spacedHex(reply)}, which does not fit the request ${spacedHex(payload)}.`,
        "It may be a late reply to an earlier request, or the unit changed the value. Read the address to check.",
      );
    },
  };
}

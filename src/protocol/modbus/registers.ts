import { invalidArgument } from "../../base/errors.ts";

export const MODBUS_TYPES = [
  "uint16",
  "int16",
  "uint32",
  "int32",
  "float32",
  "uint64",
  "int64",
  "float64",
  "string",
] as const;
export type ModbusType = (typeof MODBUS_TYPES)[number];

/** `big` puts the most significant register first. The bytes within a register are always big-endian. */
export const WORD_ORDERS = ["big", "little"] as const;
export type WordOrder = (typeof WORD_ORDERS)[number];

export type ModbusValue = number | string | boolean;

export function registersPerValue(type: ModbusType): number {
  return type === "string" ? 1 : Number(type.slice(-2)) / 16;
}

/** Converts in either direction between big-endian bytes and the given word order. */
function inWordOrder(bytes: Buffer, order: WordOrder): Buffer {
  return order === "big" ? bytes : Buffer.from(bytes).reverse().swap16();
}

/** Returns the shortest decimal that is the same float32, such as 21.3 for 21.299999237060547. */
function shortestFloat32(value: number): number {
  for (let digits = 1; digits < 9; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return rounded;
  }
  return Number(value.toPrecision(9));
}

/** Decodes one value. NaN, infinities and integers beyond 2^53 are returned as text, since JSON cannot hold them. */
function readValue(bytes: Buffer, type: ModbusType): number | string {
  if (type.startsWith("float")) {
    const value = type === "float32" ? shortestFloat32(bytes.readFloatBE()) : bytes.readDoubleBE();
    return Number.isFinite(value) ? value : String(value);
  }
  const unsigned = BigInt(`0x${bytes.toString("hex")}`);
  const value = type.startsWith("u") ? unsigned : BigInt.asIntN(bytes.length * 8, unsigned);
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

export function readRegisters(bytes: Buffer, type: ModbusType, order: WordOrder): (number | string)[] {
  if (type === "string") return bytes.toString().split("\0", 1);
  const size = 2 * registersPerValue(type);
  return Array.from({ length: bytes.length / size }, (_, index) =>
    readValue(inWordOrder(bytes.subarray(index * size, (index + 1) * size), order), type),
  );
}

function floatBytes(value: ModbusValue, type: ModbusType): Buffer {
  const number = typeof value === "boolean" || String(value).trim() === "" ? Number.NaN : Number(value);
  if (!Number.isFinite(type === "float32" ? Math.fround(number) : number)) {
    throw invalidArgument(
      `${JSON.stringify(value)} is not a ${type}.`,
      "Give a finite number within the type's range.",
    );
  }
  const bytes = Buffer.alloc(2 * registersPerValue(type));
  if (type === "float32") bytes.writeFloatBE(number);
  else bytes.writeDoubleBE(number);
  return bytes;
}

function integerBytes(value: ModbusValue, type: ModbusType): Buffer {
  const bits = 16 * registersPerValue(type);
  const min = type.startsWith("u") ? 0n : -(1n << BigInt(bits - 1));
  const max = min + (1n << BigInt(bits)) - 1n;
  const text = String(value).trim();
  const exact =
    typeof value === "number" ? Number.isSafeInteger(value) : /^(?:-?\d{1,20}|0x[0-9a-f]{1,16})$/i.test(text);
  if (!exact || BigInt(text) < min || BigInt(text) > max) {
    throw invalidArgument(
      `${JSON.stringify(value)} is not a ${type}, which is a whole number from ${min} to ${max}.`,
      bits === 64 ? "Give numbers beyond 2^53 as text." : "Correct the value, or set type, such as int16 or float32.",
    );
  }
  const digits = BigInt.asUintN(bits, BigInt(text)).toString(16);
  return Buffer.from(digits.padStart(bits / 4, "0"), "hex");
}

export function writeRegisters(values: ModbusValue[], type: ModbusType, order: WordOrder): Buffer {
  if (type === "string") {
    if (values.length > 1) throw invalidArgument("Only one string can be written at a time.", "Give one value.");
    const text = Buffer.from(String(values[0]));
    return Buffer.concat([text], text.length + (text.length % 2));
  }
  const bytesOf = type.startsWith("float") ? floatBytes : integerBytes;
  return Buffer.concat(values.map((value) => inWordOrder(bytesOf(value, type), order)));
}

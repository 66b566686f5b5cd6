import { algorithmNamed, lrcOf } from "../protocol/checksums.ts";

const READ_BYTES = 6;
const MAX_READ_COUNT = 2000;

/** The request in `frame`, if it is exactly one RTU frame with a correct CRC. */
export function rtuRequest(frame: Buffer): Buffer | undefined {
  if (frame.length < 4 || frame.length > 256) return undefined;
  const request = frame.subarray(0, -2);
  const crc = Buffer.from(algorithmNamed("crc-16/modbus").compute(request));
  return crc.readUInt16BE() === frame.readUInt16LE(request.length) ? request : undefined;
}

export function asciiRequest(line: string): Buffer | undefined {
  if (!/^:(?:[\dA-F]{2}){3,}$/.test(line)) return undefined;
  const frame = Buffer.from(line.slice(1), "hex");
  return lrcOf(frame.subarray(0, -1)) === frame.at(-1) ? frame.subarray(0, -1) : undefined;
}

/** True for Modbus functions 1 to 4, which only read. */
export function isModbusRead(request: Buffer | undefined): boolean {
  if (request?.length !== READ_BYTES) return false;
  const code = request.readUInt8(1);
  return code >= 1 && code <= 4 && request.readUInt16BE(4) <= MAX_READ_COUNT;
}

import { framingSpec } from "../src/protocol/framing-spec.ts";
import { type Protocol, resolveProtocol } from "../src/protocol/protocol.ts";
import { figure, median, type Row } from "./measure.ts";

const STREAM_BYTES = 4_000_000;
const CHUNK_BYTES = 4096;
const ROUNDS = 5;

type Payload = (index: number) => Buffer;

/** 16 to 79 bytes of sensor readings, in which every byte value turns up. */
const packet: Payload = (index) =>
  Buffer.from(Array.from({ length: 16 + (index % 64) }, (_, at) => Math.imul(index * 97 + at, 0x9e3779b1) >>> 24));

const logLine: Payload = (index) =>
  Buffer.from(`I (${index * 20}) sensor: t=${20 + (index % 50) / 10} rh=${index % 100}`);
const jsonLine: Payload = (index) => Buffer.from(JSON.stringify({ ms: index * 20, temp: 20 + (index % 50), ok: true }));
const modemLine: Payload = (index) => Buffer.from(index % 2 ? "OK" : `+CREG: 2,1,"00C3","${1000000 + index}",7`);
const sentence: Payload = (index) =>
  Buffer.from(`GPGGA,123519.00,4807.${1000 + index},N,01131.0002,E,1,08,0.9,545.4,M,46.9,M,,`);

/** A bus on which a request for ten registers alternates with its reply. */
const poll: Payload = (index) =>
  index % 2 ? Buffer.concat([Buffer.of(1, 3, 20), packet(index)], 23) : Buffer.of(1, 3, 0, index % 100, 0, 10);

const CASES: [name: string, choice: string | object, payload: Payload][] = [
  ["line", { type: "line" }, logLine],
  ["delimiter", { type: "delimiter", delimiter: "\r\n>" }, logLine],
  ["length_prefixed", { type: "length_prefixed", prefix_size: 2 }, packet],
  ["length_prefixed + crc32", { type: "length_prefixed", prefix_size: 2, checksum: "crc32" }, packet],
  ["start_end", { type: "start_end", start: "\x02", end: "\x03" }, logLine],
  ["slip", "slip", packet],
  ["cobs", "cobs", packet],
  ["cobs + crc16_xmodem", { type: "cobs", checksum: "crc16_xmodem" }, packet],
  ["nmea0183", "nmea0183", sentence],
  ["modbus_ascii", "modbus_ascii", poll],
  ["modbus_rtu", "modbus_rtu", poll],
  ["at_command", "at_command", modemLine],
  ["ndjson", "ndjson", jsonLine],
];

function countFrames(protocol: Protocol, stream: Buffer): number {
  const decoder = protocol.decoder({ midStream: false });
  let frames = 0;
  for (let at = 0; at < stream.length; at += CHUNK_BYTES) {
    for (const item of decoder.push(stream.subarray(at, at + CHUNK_BYTES), at)) if (item.type === "frame") frames++;
  }
  return frames + decoder.settle().length;
}

/** The median rate at which frames are found and their checksums checked. Parsers run only for returned frames. */
export function framings(): Row[] {
  return CASES.map(([name, choice, payload]) => {
    const call = typeof choice === "string" ? { protocol: choice } : { framing: framingSpec.parse(choice) };
    const protocol = resolveProtocol(call, {}, {}) as Protocol;
    const frames = Array.from({ length: 1000 }, (_, index) => protocol.encode(payload(index)));
    const block = Buffer.concat(frames);
    const repeats = Math.ceil(STREAM_BYTES / block.length);
    const stream = Buffer.alloc(repeats * block.length, block);
    const rates = Array.from({ length: ROUNDS }, () => {
      const start = performance.now();
      const found = countFrames(protocol, stream);
      const elapsedMs = performance.now() - start;
      if (found !== repeats * frames.length) throw new Error(`${name}: ${found} of ${repeats * frames.length} frames`);
      return stream.length / 1000 / elapsedMs;
    });
    const rate = median(rates);
    return { what: `Decoding ${name}`, measured: figure(rate, "MB/s"), target: "at least 20 MB/s", met: rate >= 20 };
  });
}

import assert from "node:assert/strict";
import { BenchError } from "../../../src/base/errors.ts";
import { PRESET_NAMES } from "../../../src/protocol/protocol.ts";
import { decode, framesOf, hex, protocolOf } from "../../unit/protocol/support.ts";
import { bytesOf, inBlocks, mutated } from "../mutate.ts";

const FRAMINGS = [
  { type: "line", parser: "shell_prompt" },
  { type: "line", ending: "crlf", checksum: "xor", max_length: 20 },
  { type: "delimiter", delimiter: "ABA", max_length: 40 },
  { type: "length_prefixed", prefix_size: 1, checksum: "xor" },
  { type: "length_prefixed", prefix_size: 2, checksum: { algorithm: "crc32", include_header: true, in_length: false } },
  { type: "length_prefixed", prefix_size: 4, endianness: "little", initial_offset: 3 },
  { type: "start_end", start: ["<", "<<A", "$"], end: ">>", max_length: 40 },
  { type: "start_end", start: "~", end: "~" },
  { type: "slip", checksum: "crc32" },
  { type: "cobs", checksum: "crc32", max_length: 300 },
];
const PROTOCOLS = [...PRESET_NAMES, ...FRAMINGS].map((choice) => protocolOf(choice)).filter(Boolean);
const PAYLOADS = [
  ...["AT+CSQ", '+CMGL: 1,"REC READ",(0-4),"a,b"', "OK", "+CME ERROR: 10", "> ", "root@board:~# "],
  ...['{"a":[1,{"b":null}],"c":"\\u00e9"}', "$GPGGA,123519,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,"],
  "$GNRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W",
  ...["01 03 0000 0002", "01 03 04 0001 0002", "11 10 0001 0001 02 000a", "01 83 02", "01 01 01 05"].map(hex),
].map(bytesOf);
const TOKENS = [...'\0\x01\x03\x10\r\n\xc0\xdb\xdc\xdd\xff$!*:<>~AB0 ,"([{', "\r\n", "ABA", ">>"];

function encoded(protocol, payload) {
  try {
    return protocol.encode(payload);
  } catch (error) {
    if (error instanceof BenchError) return Buffer.alloc(0);
    throw error;
  }
}

const summary = (decoded) =>
  framesOf(decoded).map(({ from, to, payload, parsed }) => JSON.stringify([from, to, payload.toString("hex"), parsed]));

/** Frames are the same however the bytes are cut, and lie in order inside the input. */
export function framings(random) {
  const protocol = random.pick(PROTOCOLS);
  // Changed before they are framed too, or no checksum would let a change through to the parser.
  const payload = () => (random.below(2) ? random.pick(PAYLOADS) : mutated(random, PAYLOADS, TOKENS));
  const frames = Buffer.concat(Array.from({ length: 6 }, () => encoded(protocol, payload())));
  const input = mutated(random, [frames], TOKENS);
  const options = { midStream: random.below(2) > 0, request: random.pick([undefined, ...PAYLOADS]) };
  return {
    input,
    check() {
      const whole = decode(protocol, input, options);
      const chunks = inBlocks(random, input).map(({ bytes }) => bytes);
      assert.deepEqual(
        summary(decode(protocol, chunks, options)),
        summary(whole),
        `The cuts changed ${protocol.name}.`,
      );
      assert.ok(whole.every(({ from, to }, at) => from >= (whole[at - 1]?.to ?? 0) && from < to && to <= input.length));
    },
    open() {
      const decoder = protocol.decoder(options);
      return ({ bytes, offset }) => decoder.push(bytes, offset);
    },
  };
}

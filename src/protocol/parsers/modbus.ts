import { invalidArgument } from "../../base/errors.ts";
import type { FramingSpec, ParserSpec } from "../framing-spec.ts";
import { asciiMessageOf, readAsciiMessage } from "../framings/modbus-ascii.ts";
import { exceptionOf, matchesRequest, messageLength, replyRepeats } from "../modbus/messages.ts";
import type { Parser, ReplyTracker } from "./parser.ts";

function registersOf(message: Buffer): number[] | undefined {
  // A request to read has an even length, and a reply an odd one.
  const isReply = message.length % 2 === 1 && message.length === messageLength(message, 0, "reply");
  if (!isReply || (message[1] !== 3 && message[1] !== 4)) return undefined;
  return Array.from({ length: (message.length - 3) / 2 }, (_, index) => message.readUInt16BE(3 + 2 * index));
}

function describe(parser: string, message: Buffer): object | undefined {
  const [address, functionCode, ...data] = message;
  if (functionCode === undefined) return undefined;
  const exception = exceptionOf(message);
  const registers = registersOf(message);
  return {
    parser,
    address,
    function_code: functionCode,
    data,
    ...(exception && { exception }),
    ...(registers && { registers }),
  };
}

function trackReply(request: Buffer, adapterEchoes: boolean | undefined): ReplyTracker {
  let echoDue = adapterEchoes ?? !replyRepeats(request);
  let ended = false;
  return (message) => {
    if (ended || !matchesRequest(request, message)) return {};
    const echo = echoDue && message.equals(request);
    echoDue = false;
    ended = !echo;
    return { echo, endsReply: ended, refuses: ended && exceptionOf(message) !== undefined };
  };
}

export function modbusParser({ type }: ParserSpec, framing: FramingSpec): Parser {
  const parse = (message: Buffer): object | undefined => describe(type, message);
  if (framing.type === "modbus_ascii") {
    return { parse, trackReply: (request) => trackReply(asciiMessageOf(request), framing.echo) };
  }
  if (framing.type === "modbus_rtu") return { parse, trackReply: (request) => trackReply(request, framing.echo) };
  if (type === "modbus_rtu") {
    throw invalidArgument(
      `The modbus_rtu parser cannot read ${framing.type} frames.`,
      'Use protocol "modbus_rtu", or set framing.parser to "raw".',
    );
  }
  // Under any other framing, the payload is still hex digits with an LRC.
  return {
    parse(text) {
      const read = readAsciiMessage(text);
      return read && parse(read.message);
    },
    checksumValid: (text) => readAsciiMessage(text)?.valid,
  };
}

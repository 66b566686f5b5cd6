import assert from "node:assert/strict";
import { decodeAnswer, reportedSettings } from "../../../src/transport/rfc2217/com-port.ts";
import { TelnetOptions } from "../../../src/transport/rfc2217/options.ts";
import { escapeData, TelnetParser } from "../../../src/transport/rfc2217/telnet.ts";
import { inBlocks, mutated } from "../mutate.ts";

const SAMPLES = [
  "\xff\xfd\x2c\xff\xfb\x00\xff\xfd\x00\xff\xfb\x03\xff\xfe\x01login: \xff\xff",
  "\xff\xfa\x2c\x65\x00\x01\xc2\x00\xff\xf0data\xff\xfa\x2c\x6b\xff\xff\xff\xf0\xff\xfa\x2c\x69\x01\xff\xf0",
];
const TOKENS = [
  "\xff",
  "\xff\xff",
  "\xff\xfa",
  "\xff\xf0",
  "\xff\xfb",
  "\xff\xfc",
  "\xff\xfd",
  "\xff\xfe",
  "\x2c",
  "\0",
];

function hear(blocks, parser = new TelnetParser(), options = new TelnetOptions()) {
  const [data, replies, answers] = [[], [], []];
  for (const event of blocks.flatMap(({ bytes }) => parser.push(bytes))) {
    if (event.type === "data") data.push(event.bytes);
    else if (event.type === "negotiation") replies.push(options.receive(event.verb, event.option));
    else answers.push(decodeAnswer(event.bytes));
  }
  const settings = reportedSettings(answers.filter(Boolean));
  return { data: Buffer.concat(data), replies: Buffer.concat(replies), answers, settings };
}

/** Data and answers are the same however they are cut, and escaped data comes back unchanged. */
export function rfc2217(random) {
  const input = mutated(random, SAMPLES, TOKENS);
  return {
    input,
    check() {
      const whole = hear([{ bytes: input }]);
      assert.deepEqual(hear(inBlocks(random, input)), whole);
      assert.ok(whole.replies.length <= input.length + 6, "It says more than it is told.");
      assert.deepEqual(hear(inBlocks(random, escapeData(input))).data, input);
    },
    open() {
      const [parser, options] = [new TelnetParser(), new TelnetOptions()];
      return (block) => hear([block], parser, options);
    },
  };
}

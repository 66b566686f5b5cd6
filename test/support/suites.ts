import { SuiteReader } from "../../src/testing/suite-reader.ts";
import { MatchStream } from "../../src/text/match-stream.ts";

/** What the frameworks make of a console's bytes, which arrive in pieces of the given sizes, over and over. */
export function readSuite(output: string, sizes = [Number.MAX_SAFE_INTEGER]) {
  const bytes = Buffer.from(output);
  const [stream, reader] = [new MatchStream(80), new SuiteReader()];
  for (let offset = 0, piece = 0; offset < bytes.length; piece++) {
    const size = sizes[piece % sizes.length];
    reader.push(stream.push({ offset, bytes: bytes.subarray(offset, offset + size) }).text);
    offset += size;
  }
  reader.end();
  const { cases, state, problem, lastTest } = reader.suite;
  return { framework: reader.framework, cases, ended: state === "between" || state === "over", problem, lastTest };
}

/** Unity's output for `count` tests, of which those in `failing` fail. */
export function unityOutput(count: number, failing: number[] = []): string {
  const lines = Array.from({ length: count }, (_, index) => {
    const result = failing.includes(index) ? `FAIL: Expected ${index} Was 0` : "PASS";
    return `test/test_main.c:${10 + index}:test_case_${index}:${result}\r\n`;
  });
  const verdict = failing.length > 0 ? "FAIL" : "OK";
  return `${lines.join("")}\r\n${"-".repeat(23)}\r\n${count} Tests ${failing.length} Failures 0 Ignored \r\n${verdict}\r\n`;
}

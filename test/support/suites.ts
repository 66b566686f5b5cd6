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

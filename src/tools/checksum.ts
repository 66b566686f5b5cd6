import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { BenchError, codeOf, invalidArgument, messageOf } from "../base/errors.ts";
import { resolveInside } from "../base/paths.ts";
import { checkWriteSize } from "../connection/send.ts";
import { CHECKSUM_NAMES, type ChecksumResult, checksum, HASH_NAMES, startChecksum } from "../protocol/checksums.ts";
import { decodePayload, PAYLOAD_ENCODINGS } from "../protocol/payload.ts";
import { choice, required, text, verbatim } from "./arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

async function* piecesOf(projectDir: string, file: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  const path = resolveInside(projectDir, file);
  try {
    if (!(await stat(path)).isFile()) throw invalidArgument(`${file} is not a regular file.`, "Name one file.");
    yield* createReadStream(path, { signal });
  } catch (error) {
    if (error instanceof BenchError || signal.aborted) throw error;
    if (codeOf(error) === "ENOENT")
      throw new BenchError("file_not_found", `There is no ${file}.`, `Give a path from ${projectDir}.`);
    throw new BenchError("file_error", `${file}: ${messageOf(error)}`, "Check the path and its permissions.", error);
  }
}

export const checksumTool = defineTool({
  name: "checksum",
  description: "Checksum data or a project file.",
  effect: "none",
  input: {
    /** The bytes to sum. Give this or `file`. */
    data: verbatim(),
    /** A file of any size in the project. */
    file: text(),
    /** How `data` is written. Default utf8. */
    encoding: choice(PAYLOAD_ENCODINGS),
    algorithm: required(text(`${[...CHECKSUM_NAMES, ...HASH_NAMES].join(", ")}, or a CRC's catalogue name`)),
  },
  async run({ data, file, encoding = "utf8", algorithm }, { workspace, signal }): Promise<Reply<ChecksumResult>> {
    if (file !== undefined && !data) {
      const { update, result } = startChecksum(algorithm);
      for await (const piece of piecesOf(workspace.projectDir, file, signal)) update(piece);
      return { fields: result() };
    }
    if (file !== undefined || data === undefined)
      throw invalidArgument("checksum needs either data or file.", "Give one of them.");
    const bytes = decodePayload(data, encoding, "data");
    checkWriteSize(bytes.length);
    return { fields: checksum(algorithm, bytes) };
  },
});

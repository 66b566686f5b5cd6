import { checkWriteSize } from "../connection/send.ts";
import { CHECKSUM_NAMES, type ChecksumResult, checksum } from "../protocol/checksums.ts";
import { decodePayload, PAYLOAD_ENCODINGS } from "../protocol/payload.ts";
import { choice, required, text, verbatim } from "./arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

export const checksumTool = defineTool({
  name: "checksum",
  description: "Compute a checksum or CRC.",
  effect: "none",
  input: {
    data: required(verbatim()),
    encoding: choice(PAYLOAD_ENCODINGS),
    algorithm: required(text(`${CHECKSUM_NAMES.join(", ")}, or a CRC's catalogue name`)),
  },
  async run({ data, encoding = "utf8", algorithm }): Promise<Reply<ChecksumResult>> {
    const bytes = decodePayload(data, encoding, "data");
    checkWriteSize(bytes.length);
    return { fields: checksum(algorithm, bytes) };
  },
});

import { invalidArgument } from "../base/errors.ts";

export const PAYLOAD_ENCODINGS = ["utf8", "hex", "base64"] as const;
export type PayloadEncoding = (typeof PAYLOAD_ENCODINGS)[number];

/** Decodes strictly. `Buffer.from` drops what it cannot read, which would send a device half a command. */
export function decodePayload(data: string, encoding: PayloadEncoding, argumentName: string): Buffer {
  if (encoding === "hex") return decodeHex(data, argumentName);
  if (encoding === "base64") return decodeBase64(data, argumentName);
  return Buffer.from(data, "utf8");
}

export function spacedHex(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    .toString("hex")
    .replace(/..(?!$)/g, "$& ");
}

function decodeHex(data: string, argumentName: string): Buffer {
  const hint = 'Write two hex digits for each byte, as in "01 03 ff" or "0x01, 0x03".';
  const groups = data.split(/[\s,:]+/).map((group) => group.replace(/^0x(?=.)/i, ""));
  for (const group of groups) {
    const stray = /[^0-9a-f]/iu.exec(group);
    if (stray) throw invalidArgument(`${argumentName} is not hex: it holds ${JSON.stringify(stray[0])}.`, hint);
    // "1 3" could mean 01 03 or 13, so it is refused even though the total is even.
    if (group.length % 2 === 1) {
      throw invalidArgument(`${argumentName} has an odd number of hex digits in "${group.slice(0, 40)}".`, hint);
    }
  }
  return Buffer.from(groups.join(""), "hex");
}

function decodeBase64(data: string, argumentName: string): Buffer {
  const hint = "Use standard or URL-safe base64, with or without padding, or choose another encoding.";
  const padded = data.replace(/\s/g, "");
  const digits = padded.replace(/==?$/, "");
  const stray = /[^A-Za-z0-9+/_-]/u.exec(digits);
  if (stray) throw invalidArgument(`${argumentName} is not base64: it holds ${JSON.stringify(stray[0])}.`, hint);
  if (digits.length % 4 === 1 || (padded !== digits && padded.length % 4 !== 0)) {
    throw invalidArgument(`${argumentName} is not base64: its length does not make whole bytes.`, hint);
  }
  return Buffer.from(digits, "base64");
}

import { expect, test } from "vitest";
import { TypedSecrets } from "../../../src/connection/typed-secrets.ts";

test("writes with no line ending read each byte of output once, and still see a request that came in parts", () => {
  let output = Buffer.alloc(0);
  let bytesRead = 0;
  const journal = {
    get end() {
      return output.length;
    },
    blocks(from, to) {
      bytesRead += to - from;
      return [{ offset: from, bytes: output.subarray(from, to) }];
    },
  };
  const secrets = new TypedSecrets({ journal, unfinishedLine: () => "", fullScreen: () => false }, () => {});
  const askedAfter = (text) => {
    output = Buffer.concat([output, Buffer.from(text)]);
    return secrets.atPasswordPrompt;
  };
  for (let count = 0; count < 500; count++) expect(askedAfter(`reading ${count}\r\n`)).toBe(false);
  expect(["Enter pass", "word\r\n", "", "Welcome\r\n"].map(askedAfter)).toEqual([false, true, true, false]);
  expect(bytesRead).toBe(output.length);
});

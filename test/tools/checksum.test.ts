import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { skipOnWindows } from "../support/platform.ts";
import { tempDir } from "../support/scratch.ts";

test("a file has the checksum of its bytes, however many pieces it is read in", async () => {
  const { call, project } = await startServer();
  const bytes = Buffer.from(Array.from({ length: 200_001 }, (_, at) => (at * at) % 251));
  writeFileSync(join(project, "app.bin"), bytes);
  for (const algorithm of ["xor", "lrc", "sum8", "sum16", "crc32", "CRC-16/DNP", "sha256"]) {
    const ofData = await call("checksum", { data: bytes.toString("base64"), encoding: "base64", algorithm });
    expect(await call("checksum", { file: "app.bin", algorithm })).toEqual({ ...ofData, byte_count: 200_001 });
  }
  writeFileSync(join(project, "abc"), "abc");
  expect((await call("checksum", { file: "abc", algorithm: "MD5" })).hex).toBe("900150983cd24fb0d6963f7d28e17f72");
});

test("only one regular file of the project is read", async () => {
  skipOnWindows("symbolic links");
  const { refused, project } = await startServer();
  symlinkSync(tempDir(), join(project, "out"));
  for (const [args, code] of [
    [{ file: "absent" }, "file_not_found"],
    [{ file: "." }, "invalid_argument"],
    [{ file: "../x" }, "path_not_allowed"],
    [{ file: "out/x" }, "path_not_allowed"],
    [{ file: "a", data: "a" }, "invalid_argument"],
    [{}, "invalid_argument"],
  ])
    expect((await refused("checksum", { ...args, algorithm: "xor" })).code).toBe(code);
});

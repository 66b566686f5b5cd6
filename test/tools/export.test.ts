import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { tempDir } from "../support/scratch.ts";

const OUTPUT = "\x1b[32mready\x1b[0m\r\n\xff\xfe\r\n> ";

async function recorded(...flags) {
  const [device, folder] = [startDevice(), tempDir()];
  const server = await startServer({ args: ["--capture-dir", folder, ...flags] });
  await server.call("open", { port: device.path });
  device.onLine(() => device.write(OUTPUT));
  await server.call("send", { data: "go\n", until: "> " });
  return { ...server, folder };
}

test("a journal is saved as JSONL, text or raw bytes, also after a close", async () => {
  const { call } = await recorded();
  const saved = async (args) => readFileSync((await call("export", args)).path);
  expect((await saved({ file: "a.bin" })).toString("latin1")).toBe(OUTPUT);
  expect((await saved({ file: "a.txt" })).toString()).toBe("ready\n\ufffd\ufffd\n> ");
  expect((await saved({ file: "part.bin", since: 5, before: 10 })).toString()).toBe("ready");

  await call("close");
  const lines = (await saved({ file: "a.jsonl", connection: "serial" })).toString().trimEnd().split("\n");
  const [open, sent, ...rest] = lines.map((line) => JSON.parse(line));
  expect([open, sent, rest.pop()]).toMatchObject([
    { type: "event", event: "open", at: expect.stringMatching(/\.\d{6}Z$/), mono_us: expect.any(Number) },
    { type: "sent", offset: 0, encoding: "utf8", data: "go\n" },
    { type: "event", event: "close", offset: OUTPUT.length },
  ]);
  expect(rest.map(({ data, encoding }) => Buffer.from(data, encoding).toString("latin1")).join("")).toBe(OUTPUT);
});

test("a refused export leaves no file, and replaces none", async () => {
  const { call, refused, folder } = await recorded("--capture-max-file-bytes", "100", "--capture-max-files", "2");
  const outside = join(tempDir(), "outside");
  symlinkSync(outside, join(folder, "link.txt"));
  expect(await call("export", { file: "a.txt" })).toMatchObject({ format: "text", files_used: 1, bytes_written: 15 });
  for (const [args, code] of [
    [{ file: "a.txt" }, "file_exists"],
    [{ file: "link.txt" }, "file_exists"],
    [{ file: "../a.txt" }, "invalid_argument"],
    [{ file: "nul.txt" }, "invalid_argument"],
    [{ file: "a.csv" }, "invalid_argument"],
    [{ file: "b.txt", format: "raw" }, "invalid_argument"],
    [{ file: "big.jsonl" }, "limit_exceeded"],
  ])
    expect([args, (await refused("export", args)).code]).toEqual([args, code]);
  await call("export", { file: "b.txt" });
  expect((await refused("export", { file: "c.txt" })).hint).toContain("--capture-max-files");
  expect(readdirSync(folder).filter((name) => !name.endsWith(".lock"))).toEqual(["a.txt", "b.txt", "link.txt"]);
  expect(readdirSync(join(outside, ".."))).toEqual([]);
});

test("with no flag, captures go to a folder of the project that git ignores, under the same quotas", async () => {
  const { call, refused, project } = await startServer({ args: ["--capture-max-files", "1"] });
  execFileSync("git", ["init", "-q", project]);
  await call("open", { port: "sim://uno" });
  await call("read", { until: "uno> " });
  expect(readdirSync(project)).not.toContain(".benchwire");
  const { path, files_used } = await call("export", { file: "a.txt" });
  expect([path, files_used]).toEqual([join(project, ".benchwire/captures/a.txt"), 1]);
  expect(readFileSync(path, "utf8")).toContain("uno> ");
  expect(execFileSync("git", ["-C", project, "status", "--porcelain"], { encoding: "utf8" })).toBe("");
  expect((await refused("export", { file: "b.txt" })).code).toBe("limit_exceeded");
});

test("the project's folder is not followed out of the project", async () => {
  const { call, refused, project } = await startServer();
  const outside = tempDir();
  symlinkSync(outside, join(project, ".benchwire"));
  await call("open", { port: startDevice().path });
  expect((await refused("export", { file: "a.txt" })).code).toBe("path_not_allowed");
  expect(readdirSync(outside)).toEqual([]);
});

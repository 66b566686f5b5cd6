import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { tempDir } from "../support/scratch.ts";
import { withFirmware } from "../support/stand-ins.ts";
import { FTDI, usbBench } from "../support/usb-bench.ts";

/** Runs a server that leaves `word` in the journal named "shell". */
async function record(home, project, word) {
  mkdirSync(project, { recursive: true });
  const server = await startServer({ home, project });
  await server.call("spawn", { command: `echo ${word}`, name: "shell" });
  await server.call("read", { until: word });
  await server.kill("SIGTERM");
}

async function history(home, project) {
  const { structuredContent } = await (await startServer({ home, project })).raw("log", { connection: "shell" });
  return structuredContent.text ?? structuredContent.error.code;
}

test("history follows a renamed project, and neither a copy nor a new project at its old path gets it", async () => {
  const [home, parent] = [tempDir(), tempDir()];
  const [first, renamed, copy] = ["first", "renamed", "copy"].map((name) => join(parent, name));
  await record(home, first, "original");
  cpSync(first, copy, { recursive: true, preserveTimestamps: true });
  renameSync(first, renamed);
  await record(home, first, "newcomer");
  expect(await history(home, copy)).toBe("unknown_connection");
  expect(await history(home, renamed)).toBe("original");

  renameSync(first, join(parent, "aside"));
  renameSync(renamed, first);
  expect(await history(home, first)).toBe("original");
  expect(await history(home, join(parent, "aside"))).toBe("newcomer");
});

test("a folder that reuses a deleted project's inode or path starts empty, and the old journal stays", async () => {
  const [home, project] = [tempDir(), join(tempDir(), "app")];
  await record(home, project, "deleted");
  rmSync(project, { recursive: true });
  mkdirSync(project);
  expect(await history(home, project)).toBe("unknown_connection");
  const files = readdirSync(join(home, "state"), { recursive: true });
  expect(files.filter((file) => /j-shell@.*\.v1$/.test(file))).not.toEqual([]);
});

test("history stays when a remount gives the folder other device and inode numbers", async () => {
  const [home, project] = [tempDir(), tempDir()];
  await record(home, project, "before");
  const root = join(home, "state", "benchwire");
  const path = join(root, readdirSync(root)[0], "project.json");
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), device: "1", inode: "2" }));
  expect(await history(home, project)).toBe("before");
});

test("a board's firmware folder moves with the project, even if the old path has another", async () => {
  const usb = usbBench();
  const [home, parent] = [tempDir(), tempDir()];
  const [before, after] = [join(parent, "before"), join(parent, "after")];
  const flashing = (word) => ({ flash: ["sh", "-c", `echo ${word} > "$0"`, "{port}"] });
  withFirmware(flashing("ours"), join(before, "sensor"));
  usb.plug({ ...FTDI, serial: "A1", name: "ttyUSB0", location: "1-1" });
  const first = await usb.startServer({ home, project: before });
  await first.call("open", { name: "sensor" });
  await first.call("flash", { project: "sensor", timeout_ms: 0 });
  await first.kill("SIGTERM");

  renameSync(before, after);
  withFirmware(flashing("theirs"), join(before, "sensor"));
  const { call } = await usb.startServer({ home, project: after });
  await call("open");
  expect(await call("flash", { timeout_ms: 0 })).toMatchObject({
    connection: "sensor",
    project: join(after, "sensor"),
  });
});

test("a bench that runs while its folder is renamed is still reached, and does nothing for the old path", async () => {
  const [home, parent] = [tempDir(), tempDir()];
  mkdirSync(join(parent, "before"));
  const before = startDesk({ home, project: join(parent, "before") });
  expect((await before.run("spawn", "sh -c 'echo alive; cat'", "--name", "shell")).code).toBe(0);
  await before.run("read", "--until", "alive");
  renameSync(before.project, join(parent, "after"));

  const after = startDesk({ home, project: join(parent, "after") });
  expect((await after.run("spawn", "cat")).stderr).toMatch(/was started in .*before.*benchwire stop/s);
  expect((await after.run("stop")).code).toBe(0);
  expect((await after.run("log")).stdout).toContain("alive");
});

test("log says what retention took, and a flood leaves other journals whole", async () => {
  const { call } = await startServer({ args: ["--journal-max-bytes", "64000"] });
  const run = async (name, script) => {
    await call("spawn", { name, command: `sh -c '${script}'` });
    await call("read", { connection: name, until: "never", timeout_ms: 60_000 });
    await call("close", { connection: name });
  };
  await run("small", "echo precious");
  await run("flood", "seq 100000");
  expect((await call("log", { connection: "small" })).text).toBe("precious");

  await run("lost", "printf %05000d 0");
  for (let index = 0; index < 14; index++) await run(`more-${index}`, "printf %04000d 0");
  expect(await call("log", { connection: "lost" })).toMatchObject({ text: "", lost: 5000 });
});

import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { OWN_MOUNTS } from "../rigs/table.mjs";
import { startServer } from "../support/client.ts";
import { requireRig, tempDir } from "../support/rigs.ts";
import { busyBox, noise, startShellBoard } from "../support/shell-board.ts";
import { sample } from "../unit/transfer/wire.ts";

const DATA = sample(50_001);
const ash = (without = []) => {
  const env = busyBox(without);
  return [[join(env.PATH, "sh")], { env }];
};

async function bench(command, options, { data = DATA, toml = (_port) => "" } = {}) {
  const board = await startShellBoard(command, options);
  onTestFinished(board.stop);
  const project = tempDir();
  writeFileSync(join(project, "benchwire.toml"), toml(board.port));
  writeFileSync(join(project, "source"), data);
  const server = await startServer({ project });
  await server.call("open", { port: board.port });
  await server.call("read", { until: "board# " });
  // BusyBox asks where the cursor is after its prompt. If a command overtakes that query, the terminal echoes the answer.
  const output = async (command) => (await server.call("exec", { command })).text.replace(/\^\[\[\d+;\d+R/g, "");
  const onBoard = (name) => join(board.folder, name);
  return { ...server, board, output, onBoard };
}

describe.skipIf(!requireRig("shells"))("a transfer over a shell", () => {
  test.each([
    ["BusyBox", () => ash(), "md5sum"],
    ["BusyBox without base64", () => ash(["base64", "md5sum"]), "sha256sum"],
    ["BusyBox with only printf and hexdump", () => ash(["base64", "uudecode", "uuencode"]), "md5sum"],
    ["dash", () => [["dash"], {}], "md5sum"],
    ["bash", () => [["bash", "--norc"], {}], "md5sum"],
  ])("%s: both ways, with the terminal and the log left as they were", async (_, shell, check) => {
    const { call, output, onBoard, project, board } = await bench(...shell());
    const before = await output("stty -g");
    const sent = await call("transfer", { direction: "send", path: "source" });
    expect(sent).toMatchObject({ ok: true, method: "shell", bytes: DATA.length, verified: true, check, retries: 0 });
    expect(JSON.stringify(sent).length).toBeLessThan(500);
    expect(readFileSync(onBoard("source")).equals(DATA)).toBe(true);
    const received = await call("transfer", { direction: "receive", path: "down/copy", remote_path: "~/source" });
    expect(received).toMatchObject({ verified: true, crc32: sent.crc32, retries: 0 });
    expect(readFileSync(join(project, "down/copy")).equals(DATA)).toBe(true);
    expect(await output("stty -g")).toBe(before);
    expect(readdirSync(board.folder)).toEqual(["source"]);
    expect((await call("log", { lines: 1000 })).text.length).toBeLessThan(2500);
  });

  test("never completes a command that was left unfinished", async () => {
    const { call, refused, board } = await bench(["bash", "--norc"], {}, { data: DATA.subarray(0, 100) });
    const send = { direction: "send", path: "source" };
    await call("send", { data: "echo lost >", until: "lost >" });
    expect((await call("transfer", send)).verified).toBe(true);
    await call("send", { data: "touch unwanted \\", enter: true, until: "> " });
    expect((await refused("transfer", send)).code).toBe("no_prompt");
    expect(readdirSync(board.folder)).toEqual(["source"]);
  });

  test("with only cksum and od, and no stty", async () => {
    const env = busyBox([
      "base64",
      "uudecode",
      "uuencode",
      "hexdump",
      "stty",
      "md5sum",
      "sha1sum",
      "sha256sum",
      "cksum",
    ]);
    symlinkSync("/usr/bin/cksum", join(env.PATH, "cksum"));
    const { call, project } = await bench(["/bin/dash"], { env }, { data: DATA.subarray(0, 5000) });
    expect((await call("transfer", { direction: "send", path: "source" })).check).toBe("cksum");
    await call("transfer", { direction: "receive", path: "copy", remote_path: "source" });
    expect(readFileSync(join(project, "copy")).equals(DATA.subarray(0, 5000))).toBe(true);
  });

  test("names stay names, and links, modes and local files are kept", async () => {
    const { call, refused, onBoard, board, project } = await bench(...ash(), { data: "" });
    const name = `-a b'"$(touch x)\`touch y\`;*%s\\é`;
    await call("transfer", { direction: "send", path: "source", remote_path: name });
    expect(readdirSync(board.folder)).toEqual([name]);
    expect((await call("transfer", { direction: "receive", path: "empty", remote_path: name })).bytes).toBe(0);

    writeFileSync(join(project, "source"), "new");
    chmodSync(onBoard(name), 0o750);
    symlinkSync(name, onBoard("link"));
    await call("transfer", { direction: "send", path: "source", remote_path: "link" });
    expect([readFileSync(onBoard(name), "utf8"), statSync(onBoard(name)).mode & 0o777]).toEqual(["new", 0o750]);
    mkdirSync(onBoard("etc"));
    expect((await call("transfer", { direction: "send", path: "source", remote_path: "etc" })).remote_path).toBe(
      "etc/source",
    );

    await call("exec", { command: "mkfifo pipe" });
    const failure = async (direction, path, remote_path) => refused("transfer", { direction, path, remote_path });
    expect((await failure("send", "source", "pipe")).message).toContain("not a regular file");
    expect((await failure("receive", "new", "absent")).message).toMatch(/no such file/i);
    expect((await failure("receive", "source", "link")).code).toBe("file_exists");
    expect(existsSync(join(project, "new"))).toBe(false);
  });

  test("kernel messages and noise cost only retries", async () => {
    const { call, onBoard, board, project } = await bench(...ash());
    Object.assign(board.line, { toBoard: noise(1, 15_000, false), fromBoard: noise(2, 4000, true) });
    const sent = await call("transfer", { direction: "send", path: "source", wait_ms: 100_000 });
    board.line.toBoard = undefined;
    const received = await call("transfer", {
      direction: "receive",
      path: "copy",
      remote_path: "source",
      wait_ms: 100_000,
    });
    expect(Math.min(sent.retries, received.retries)).toBeGreaterThan(0);
    expect(readFileSync(onBoard("source")).equals(DATA)).toBe(true);
    expect(readFileSync(join(project, "copy")).equals(DATA)).toBe(true);
  });

  test("a cancel leaves the old file, the terminal and the prompt", async () => {
    const { call, output, onBoard, board } = await bench(["dash"], { baud: 460_800 }, { data: sample(2_000_000) });
    writeFileSync(onBoard("source"), "old");
    const before = await output("stty -g");
    for (const started of [/^/, /^[1-9]/]) {
      let running = await call("transfer", { direction: "send", path: "source", wait_ms: 60 });
      while (!started.test(running.progress ?? "")) running = await call("job", { job: running.job, wait_ms: 50 });
      await call("job", { job: running.job, cancel: true });
      expect(await output("stty -g")).toBe(before);
      expect([readdirSync(board.folder), readFileSync(onBoard("source"), "utf8")]).toEqual([["source"], "old"]);
    }
  });

  test.skipIf(!requireRig("tmpfs"))("a full or read-only disk gives the device's error", async () => {
    const { PATH } = busyBox();
    const mounts = "mkdir tiny locked; mount -t tmpfs -o size=16k none tiny; mount -t tmpfs -o ro none locked";
    const { refused, output } = await bench([...OWN_MOUNTS, "sh", "-c", `${mounts}; PATH=${PATH} exec sh`], {});
    const before = await output("stty -g; ls -A tiny");
    const failure = (remote_path) => refused("transfer", { direction: "send", path: "source", remote_path });
    expect(await failure("tiny/")).toMatchObject({
      code: "device_error",
      message: expect.stringContaining("No space left"),
    });
    expect((await failure("locked/x")).message).toContain("Read-only file system");
    expect(await output("stty -g; ls -A tiny")).toBe(before);
  });

  test("a guard previews it as a transfer, and refuses a file with a denied line", async () => {
    const toml = (port) => `[[guard]]\nport = "${port}"\napproval = "token"\ndeny = ["^reboot"]\n`;
    const { call, refused, board, project } = await bench(...ash(), { toml });
    const request = { direction: "send", path: "source", remote_path: "there" };
    const preview = await call("transfer", request);
    expect(JSON.stringify(preview)).toMatch(/transfer.*50001 bytes, SHA-256 \w+, to \\"there/);
    expect(readdirSync(board.folder)).toEqual([]);
    expect((await call("transfer", { ...request, token: preview.token })).verified).toBe(true);
    writeFileSync(join(project, "source"), "true\nreboot\n");
    expect((await refused("transfer", request)).code).toBe("denied");
  });
});

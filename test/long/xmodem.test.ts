import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { U_BOOT } from "../rigs/table.mjs";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { requireRig, startUBoot, tempDir } from "../support/rigs.ts";
import { damage, padded, sample } from "../unit/transfer/wire.ts";

/** Long enough for the number of a short block to wrap. */
const DATA = sample(40_001);
const stored = (method) => (method === "ymodem" ? DATA : padded(DATA));

async function serverWithFile(data = DATA) {
  const server = await startServer();
  writeFileSync(join(server.project, "source"), data);
  return { ...server, fileAt: (path) => readFileSync(join(server.project, path)) };
}

/** An lrzsz program at the far end of a new connection, in a folder of its own. Faults are by offset. */
async function lrzsz({ call }, command, { to = {}, from = {}, files = {} } = {}) {
  const [device, folder] = [startDevice(), tempDir()];
  for (const [name, data] of Object.entries(files)) writeFileSync(join(folder, name), data);
  const { connection } = await call("open", { port: device.path });
  const [program, ...args] = command.split(" ");
  const child = spawn(program, args, { cwd: folder, stdio: ["pipe", "pipe", "ignore"] });
  onTestFinished(() => void child.kill());
  const [inward, outward] = [damage(to), damage(from)];
  child.stdin.on("error", () => {});
  device.onData((bytes) => child.stdin.write(inward(bytes)));
  child.stdout.on("data", (bytes) => device.write(outward(bytes)));
  return { connection, device, folder, exited: once(child, "exit").then(([code]) => code) };
}

describe.skipIf(!requireRig("lrzsz"))("lrzsz", () => {
  // All at once, because lrzsz takes 5 s to notice a missing byte.
  test("every method works both ways, also with corrupted and dropped bytes", async () => {
    const server = await serverWithFile();
    const clean = { blocks: {}, replies: {}, retries: 0 };
    const noisy = { blocks: { 500: 0x10, 3000: "drop", 9000: 0xff }, replies: { 5: 0x80 }, retries: 3 };
    const requestsLost = { ...clean, replies: { 0: "drop", 1: "drop", 2: "drop" } };
    const runs = [clean, noisy].flatMap((line) => [
      ["send", "xmodem", "rx source", "checksum", line],
      ["send", "xmodem", "rx -c source", "crc", line],
      ["send", "xmodem-1k", "rx -c source", "crc", line],
      ["send", "ymodem", "rb", "crc", line],
      ["receive", "xmodem", "sx source", "crc", line],
      ["receive", "xmodem-1k", "sx -k source", "crc", line],
      ["receive", "ymodem", "sb -k source", "crc", line],
    ]);
    runs.push(["receive", "xmodem", "sx source", "checksum", requestsLost]);
    await Promise.all(
      runs.map(async ([direction, method, command, check, { blocks, replies, retries }], index) => {
        const sending = direction === "send";
        const far = sending ? { to: blocks, from: replies } : { from: blocks, to: replies, files: { source: DATA } };
        const { connection, folder, exited } = await lrzsz(server, command, far);
        const path = sending ? "source" : `down/${index}`;
        const result = await server.call("transfer", { connection, direction, path, method, wait_ms: 100_000 });
        expect(result, command).toMatchObject({ ok: true, check });
        expect(result.retries, command).toBeGreaterThanOrEqual(retries);
        expect(await exited, command).toBe(0);
        expect(readFileSync(join(sending ? folder : server.project, path)).equals(stored(method)), command).toBe(true);
      }),
    );
  });

  test("only the first file of a batch is kept, under our name", async () => {
    const server = await serverWithFile();
    await lrzsz(server, "sb -k source second", { files: { source: DATA, second: "2" } });
    const result = await server.call("transfer", { direction: "receive", path: "down/first" });
    expect(result).toMatchObject({ sender_name: "source", notes: [expect.stringContaining('"second"')] });
    expect(readdirSync(join(server.project, "down"))).toEqual(["first"]);
    expect(server.fileAt("down/first").equals(DATA)).toBe(true);
  });

  test("a transfer reports progress, and cancelling it stops the other end and leaves no file", async () => {
    const big = sample(4_000_000);
    const server = await serverWithFile(big);
    const { call } = server;
    const receiver = await lrzsz(server, "rx -c copy");
    const stop = new AbortController();
    const onprogress = ({ message }) => /^[1-9]\d* of 4000000 bytes$/.test(message) && stop.abort();
    const upload = { connection: receiver.connection, direction: "send", path: "source", method: "xmodem" };
    await expect(call("transfer", upload, { onprogress, signal: stop.signal })).rejects.toThrow();
    expect(stop.signal.aborted).toBe(true);
    expect(await receiver.exited).not.toBe(0);

    const sender = await lrzsz(server, "sb source", { files: { source: big } });
    const { connection } = sender;
    const { job } = await call("transfer", { connection, direction: "receive", path: "copy", wait_ms: 0 });
    await sender.device.sees("\x06\x06\x06");
    expect((await call("job", { job, wait_ms: 0 })).progress).toMatch(/^\d+ of 4000000 bytes$/);
    expect(await call("job", { job, cancel: true })).toMatchObject({ state: "cancelled" });
    expect(await sender.exited).not.toBe(0);
    expect(existsSync(join(server.project, "copy"))).toBe(false);
  });

  test("a cancel while the receiver is still starting brings the prompt back", async () => {
    const { call } = await serverWithFile();
    await call("spawn", { command: "bash --norc", cwd: tempDir(), env: { PS1: "ok> " } });
    await call("read", { until: "ok> " });
    for (const command of ["rb", "sleep 0.3; rb"]) {
      const { job } = await call("transfer", { direction: "send", path: "source", command, wait_ms: 20 });
      await call("job", { job, cancel: true });
      expect((await call("exec", { command: "echo $((6 * 7))" })).text, command).toMatch(/\n42\nok> $/);
    }
  });

  test("with no method, a program that was started at a shell gets YMODEM", async () => {
    const { call } = await serverWithFile(sample(300));
    await call("spawn", { command: "bash --norc", cwd: tempDir(), env: { PS1: "ok> " } });
    await call("exec", { command: "true" });
    await call("send", { data: "rb\r" });
    expect((await call("transfer", { direction: "send", path: "source" })).method).toBe("ymodem");
    await call("send", { data: "sb source\r" });
    expect(await call("transfer", { direction: "receive", path: "copy" })).toMatchObject({
      method: "ymodem",
      bytes: 300,
    });
  });

  test("from a shell, which is left at its prompt, and whose refusals are quoted", async () => {
    const data = Buffer.from("\x1b[6n\nGuru Meditation Error: Core  0 panic'ed (LoadProhibited).\nRebooting...\n$ ");
    const { call, refused, fileAt } = await serverWithFile(data);
    await call("spawn", { command: "bash --norc", cwd: tempDir(), env: { PS1: "ok> " } });
    await call("read", { until: "ok> " });
    await call("transfer", { direction: "send", path: "source", command: "echo CRC; rb" });
    expect(await call("exec", { command: "wc -c source" })).toMatchObject({
      stop: "prompt",
      text: expect.stringContaining(`${data.length} source\n`),
    });
    expect((await call("transfer", { direction: "receive", path: "copy", command: "sb source" })).text).toBe("ok> ");
    expect(fileAt("copy").equals(data)).toBe(true);
    const after = await call("exec", { command: "echo $((6 * 7))" });
    expect(after).toMatchObject({ stop: "prompt", text: expect.stringMatching(/\n42\nok> $/) });
    expect(after.events).toBeUndefined();

    const typo = await refused("transfer", { direction: "send", path: "source", command: "rbb" });
    expect(typo).toMatchObject({ code: "transfer_failed", message: expect.stringContaining("command not found") });
    const absent = await refused("transfer", { direction: "receive", path: "new", command: "sbb source" });
    expect(absent).toMatchObject({ code: "transfer_failed", message: expect.stringContaining("command not found") });
    expect((await call("exec", { command: "true" })).stop).toBe("prompt");
  });
});

test("no other write gets between a transfer's bytes", async () => {
  const [{ call, refused }, device] = [await startServer(), startDevice()];
  await call("open", { port: device.path });
  const { job } = await call("transfer", { direction: "receive", path: "new", wait_ms: 1 });
  await device.sees("C");
  expect(await refused("send", { data: "early" })).toMatchObject({ code: "port_busy" });
  await call("job", { job, cancel: true });
  await call("send", { data: "late" });
  await device.sees("late");
  expect(String(device.received())).not.toContain("early");
});

test("what cannot work is refused before anything is typed", async () => {
  const { call, refused } = await serverWithFile();
  const device = startDevice();
  await call("open", { port: device.path });
  const codeFor = async (direction, path) => (await refused("transfer", { direction, path, command: "go" })).code;
  expect(await codeFor("receive", "source")).toBe("file_exists");
  expect(await codeFor("receive", "../outside")).toBe("path_not_allowed");
  expect(await codeFor("send", "absent")).toBe("file_not_found");
  await call("control", { flow_control: "software" });
  expect(await codeFor("send", "source")).toBe("unsupported");
  expect((await call("status")).connections[0].sent_bytes).toBe(0);
});

test.skipIf(!requireRig("u-boot"))("U-Boot computes our CRC-32 after each method, and survives a cancel", async () => {
  const [board, { call, project }] = await Promise.all([startUBoot(), serverWithFile(sample(2_000_000))]);
  onTestFinished(board.stop);
  await call("open", { port: board.path });
  await call("send", { repeat: " ", until: "=> ", timeout_ms: 60_000 });

  const load = { direction: "send", method: "xmodem", command: "loadx 0x40200000" };
  let running = await call("transfer", { ...load, path: "source", wait_ms: 0 });
  while (!/^[1-9]/.test(running.progress ?? "")) running = await call("job", { job: running.job, wait_ms: 50 });
  await call("job", { job: running.job, cancel: true });
  expect((await call("read", { until: "=> " })).stop).toBe("match");

  for (const [method, command, length] of [
    ["ymodem", "loady", 65_537],
    ["xmodem", "loadx", 9001],
    ["xmodem-1k", "loadx", 20_002],
  ]) {
    writeFileSync(join(project, method), sample(length));
    const sent = await call("transfer", { direction: "send", path: method, method, command: `${command} 0x40200000` });
    expect(sent.crc32).toBe(crc32(sample(length)).toString(16).padStart(8, "0"));
    expect(sent.text).toMatch(new RegExp(`= ${length} Bytes\\n[^]*=> $`));
    expect(await call("exec", { command: "crc32 0x40200000 $filesize" })).toMatchObject({
      stop: "prompt",
      text: expect.stringContaining(`==> ${sent.crc32}\n=> `),
    });
  }
});

test.skipIf(!requireRig("u-boot"))(
  "signal keys in a file do not end a spawned QEMU, and work again after it",
  async () => {
    const { call } = await serverWithFile(Buffer.alloc(3000, "\x03\x1a\x1c"));
    const machine = `-M virt -cpu cortex-a53 -nic none -display none -monitor none -serial stdio -bios ${U_BOOT}`;
    await call("spawn", { command: `qemu-system-aarch64 ${machine}` });
    await call("send", { repeat: " ", until: "=> ", timeout_ms: 60_000 });
    const sent = await call("transfer", { direction: "send", path: "source", command: "loady 0x40200000" });
    expect((await call("exec", { command: "crc32 0x40200000 $filesize" })).text).toContain(sent.crc32);
    expect((await call("send", { keys: "ctrl-c", timeout_ms: 30_000 })).stop).toBe("exit");
  },
);

import { execFileSync } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { packagePath } from "../../src/base/package-root.ts";
import { readFlashImage } from "../../src/transport/sim/intel-hex.ts";
import { openSim } from "../../src/transport/sim/open-sim.ts";
import { requireRig, tempDir } from "../support/rigs.ts";
import { hexRecord, openUno, UNO_SETTINGS } from "../support/sim.ts";

const BANNER = "Hello from the Uno\r\nuno> ";
const SHIPPED = packagePath("examples/uno-hello/uno-hello.hex");

function hexFile(text) {
  const path = join(tempDir(), "app.hex");
  writeFileSync(path, text);
  return path;
}

async function bootedUno() {
  const uno = await openUno();
  expect(await uno.readThrough("uno> ")).toBe(BANNER);
  return uno;
}

/** A board whose firmware is one endless jump, so it reads nothing. */
async function deafUno() {
  const uno = await openUno();
  await uno.board.loadFlash(await readFlashImage(hexFile(`${hexRecord(0, 0, [0xff, 0xcf])}\n${hexRecord(1, 0, [])}`)));
  await uno.reset();
  return uno.board;
}

it("names the boards that exist", async () => {
  await expect(openSim("sim://mega", UNO_SETTINGS, {})).rejects.toMatchObject({
    code: "port_not_found",
    hint: expect.stringContaining("sim://uno"),
  });
});

it("resets on a rising DTR, and on no other change", async () => {
  const { board, readThrough } = await bootedUno();
  for (const levels of [{ dtr: true }, { rts: false }, { dtr: false }]) await board.lines.set(levels);
  await board.write(Buffer.from("\r"));
  expect(await readThrough("uno> ")).toBe("\r\nuno> ");
  await board.lines.set({ dtr: true });
  expect(await readThrough("uno> ")).toBe(BANNER);
  expect(board.lines.levels).toEqual({ dtr: true, rts: false });
});

it("takes a write larger than its queue", async () => {
  const { board, readThrough } = await bootedUno();
  await board.write(Buffer.from(`${"0123456789".repeat(600)}\r`));
  expect(await readThrough("\r\n")).toBe(`${"0123456789".repeat(600)}\r\n`);
});

it("garbles at a wrong baud rate", async () => {
  const { board, readThrough, reset } = await bootedUno();
  await board.configure({ ...UNO_SETTINGS, baud: 9600 });
  await reset();
  expect(await readThrough("\xe1")).toMatch(/^[\x80-\xff]+$/);
});

it("delivers nothing of the old firmware once an image is loaded", async () => {
  const { board, take, readThrough, reset } = await bootedUno();
  await board.write(Buffer.from("help\r".repeat(500)));
  await readThrough("commands");
  await board.loadFlash(await readFlashImage(SHIPPED));
  take();
  await reset();
  expect(await readThrough("uno> ")).toBe(BANNER);
});

it("fails a write that the firmware never reads, and has room again after a discard", async () => {
  const board = await deafUno();
  await expect(board.write(Buffer.alloc(5000))).rejects.toMatchObject({ code: "write_timeout", written: 4096 });
  await board.discard("output");
  await expect(board.write(Buffer.alloc(4096))).resolves.toBeUndefined();
});

it("ends a waiting write on cancel and on close", async () => {
  const board = await deafUno();
  const cancel = new AbortController();
  const cancelled = board.write(Buffer.alloc(5000), cancel.signal);
  cancel.abort();
  await expect(cancelled).rejects.toMatchObject({ code: "cancelled", written: 4096 });
  const cutOff = expect(board.write(Buffer.alloc(1))).rejects.toMatchObject({ code: "disconnected", written: 0 });
  await Promise.all([board.close(), board.close(), cutOff]);
  await expect(board.drainInput()).rejects.toMatchObject({ code: "disconnected" });
});

describe.skipIf(!requireRig("avr-gcc"))("the example firmware", () => {
  async function transcriptOf(image) {
    const { board, take, readThrough, reset } = await openUno();
    await board.loadFlash(await readFlashImage(image));
    take();
    await reset();
    await board.write(Buffer.from(`help\rled on\nled ofx\bf\r\nuptime\rno\x03no\r${"x".repeat(65)}\rtick on\r`));
    const session = await readThrough("tick=1\r\n");
    await board.write(Buffer.from("tick off\rreboot\r"));
    await readThrough("tick is off");
    return (session + (await readThrough(BANNER))).replace(/uptime_ms=\d+/, "uptime_ms=N");
  }

  it("behaves as shipped when built from its source (after an edit, run `make ship`)", async () => {
    const project = tempDir();
    cpSync(packagePath("examples/uno-hello"), project, { recursive: true });
    execFileSync("make", ["clean", "build/app.hex"], { cwd: project });
    expect(await transcriptOf(join(project, "build/app.hex"))).toBe(await transcriptOf(SHIPPED));
  });
});

import type { Socket } from "node:net";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { runProgram } from "../../../src/base/run-program.ts";
import { ChunkSizer } from "../../../src/base/time-slices.ts";
import { openSerial } from "../../../src/transport/serial/open-serial.ts";
import { openTcp } from "../../../src/transport/tcp.ts";
import { startDevice } from "../../support/device.ts";
import { pattern } from "../journal/pattern.ts";
import { recorder, SETTINGS, serve } from "../transport/tcp-support.ts";

afterEach(() => vi.restoreAllMocks());

/** A clock that only `spend` moves. */
function stoppedClock() {
  let nowMs = performance.now();
  vi.spyOn(performance, "now").mockImplementation(() => nowMs);
  return (ms) => {
    nowMs += ms;
  };
}

test("the chunk size doubles while handling is quick, and shrinks at once to what fits in a time slice", () => {
  const spend = stoppedClock();
  const sizer = new ChunkSizer(8192);
  const after = (tookMs, count = sizer.bytes) => {
    const beganMs = performance.now();
    spend(tookMs);
    return [sizer.handled(count, beganMs), sizer.bytes];
  };
  expect([after(0, 10), after(3)]).toEqual([
    [false, 2048],
    [false, 2048],
  ]);
  expect([after(1), after(1), after(1)]).toEqual([
    [false, 4096],
    [false, 8192],
    [false, 8192],
  ]);
  expect([after(15.9), after(1000)]).toEqual([
    [true, 2060],
    [true, 256],
  ]);
});

/** A sink that takes 4 ms for 512 bytes, and notes how much it gets in each turn of the event loop. */
function slowSink() {
  const spend = stoppedClock();
  const sink = recorder();
  const turns = [0];
  let counter: NodeJS.Immediate;
  const nextTurn = () => {
    if (turns.at(-1) > 0) turns.push(0);
    counter = setImmediate(nextTurn);
  };
  nextTurn();
  onTestFinished(() => clearImmediate(counter));
  const data = (bytes) => {
    spend(bytes.length / 128);
    turns[turns.length - 1] += bytes.length;
    sink.data(bytes);
  };
  return { ...sink, data, turns };
}

const BYTES = pattern(0, 300_000);

test("a socket's slow bytes take turns, and all come before its end", async () => {
  const sink = slowSink();
  await openTcp(`tcp://${await serve((socket) => socket.end(BYTES))}`, sink);
  await sink.end();
  expect(sink.bytes().equals(BYTES)).toBe(true);
  expect(Math.max(...sink.turns)).toBeLessThanOrEqual(4096);
});

test("what a socket had received is delivered by drainInput, and by close", async () => {
  for (const finish of ["drainInput", "close"]) {
    const sink = slowSink();
    const port = await openTcp(`tcp://${await serve((socket) => socket.write(BYTES.subarray(0, 30_000)))}`, sink);
    await sink.received(1);
    await port[finish]();
    expect(sink.bytes().length, finish).toBe(30_000);
    await port.close();
    vi.restoreAllMocks();
  }
});

test("what a socket had received is delivered although it is reset", async () => {
  const sink = slowSink();
  let far: Socket;
  const address = await serve((socket) => {
    far = socket;
    socket.write(BYTES.subarray(0, 30_000));
  });
  await openTcp(`tcp://${address}`, sink);
  await sink.received(1);
  far.resetAndDestroy();
  await sink.end();
  expect(sink.bytes().length).toBe(30_000);
});

test.skipIf(process.platform === "win32")("a port's slow bytes take turns", async () => {
  const device = startDevice();
  const sink = slowSink();
  const port = await openSerial(device.path, SETTINGS, sink);
  onTestFinished(() => port.close());
  await device.write(BYTES);
  expect((await sink.received(BYTES.length)).equals(BYTES)).toBe(true);
  expect(Math.max(...sink.turns)).toBeLessThanOrEqual(2048);
});

test("a program's slow output takes turns, and all of it comes although the program exits", async () => {
  const sink = slowSink();
  const command = [process.execPath, "-e", "process.stdout.write('0123456789'.repeat(100000))"];
  await runProgram({ command, cwd: ".", onOutput: sink.data });
  expect(sink.bytes().toString() === "0123456789".repeat(100_000)).toBe(true);
  // Under Wine the pipe does not hold the program back, and what is left at its exit comes at once.
  if (process.platform !== "win32") expect(Math.max(...sink.turns.slice(0, 100))).toBeLessThanOrEqual(4096);
});

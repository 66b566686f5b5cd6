import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../test/support/scratch.ts";
import { busyBox, noise, startShellBoard } from "../test/support/shell-board.ts";
import { atMost, elapsedMs, figure, type Row } from "./measure.ts";
import { startBenchwire, startWithHeapProbe } from "./servers.ts";

const BAUD = 115_200;
const NOISY_TRANSFERS = 100;
/** A noisy transfer mostly waits for lost answers, so several run at once. */
const NOISY_BOARDS = 5;
/** A ninth of the difference in size. The journal's index and the compiler's data grow a little with the work done. */
const MEMORY_SLACK_MIB = 1;
const FIRST_SAMPLE_MS = 100;
const CLEAR_FAILURE = /"code":"(?:transfer_\w+|no_prompt)"/;

/** A server at the prompt of a BusyBox shell, with a file of random bytes in its project. */
async function start(size: number, baud?: number, startServer: typeof startWithHeapProbe = startBenchwire) {
  const [env, project, data] = [busyBox(), tempDir(), randomBytes(size)];
  const board = await startShellBoard([join(env.PATH, "sh")], { env, baud });
  writeFileSync(join(project, "source"), data);
  const server = await startServer([], project);
  await server.call("open", { port: board.port });
  await server.call("read", { until: "board# " });
  const transfer = (direction: string, path: string, remote_path: string) =>
    server.call("transfer", { direction, path, remote_path, timeout_ms: 5000, wait_ms: 500_000 });
  const stop = async (): Promise<void> => {
    await server.close();
    board.stop();
  };
  return { board, server, project, data, transfer, stop };
}

export async function transferRate(): Promise<Row[]> {
  const { transfer, data, stop } = await start(100_000, BAUD);
  const rows: Row[] = [];
  for (const [direction, path] of [
    ["send", "source"],
    ["receive", "copy"],
  ]) {
    const ms = await elapsedMs(() => transfer(direction, path, "source"));
    const percent = (100 * data.length) / ((ms * BAUD) / 10_000);
    const what = `Shell ${direction}: payload at ${BAUD} baud`;
    rows.push({ what, measured: figure(percent, "%"), target: "at least 60 %", met: percent >= 60 });
  }
  await stop();
  return rows;
}

/** Each sample forces a collection, so the intervals double: samples are few, and the last is in the second half. */
async function sampling<T>(pid: number, work: Promise<T>): Promise<T> {
  const sampleAfter = (ms: number): NodeJS.Timeout =>
    setTimeout(() => {
      process.kill(pid, "SIGUSR2");
      timer = sampleAfter(2 * ms);
    }, ms);
  let timer = sampleAfter(FIRST_SAMPLE_MS);
  return work.finally(() => clearTimeout(timer));
}

/** Live memory is what is reachable. Resident memory also counts garbage that V8 has not yet collected. */
export async function transferMemory(): Promise<Row[]> {
  const peaks: number[] = [];
  const resident: number[] = [];
  let replyBytes = 0;
  for (const size of [1e6, 1e7]) {
    const { server, transfer, project, data, stop } = await start(size, undefined, startWithHeapProbe);
    let peak = 0;
    server.stderr?.on("data", (text) => {
      for (const [, bytes] of String(text).matchAll(/reachable (\d+)/g)) peak = Math.max(peak, Number(bytes));
    });
    const sent = await sampling(server.pid, transfer("send", "source", "source"));
    const received = await sampling(server.pid, transfer("receive", "copy", "source"));
    replyBytes = Math.max(replyBytes, JSON.stringify(sent).length, JSON.stringify(received).length);
    resident.push(server.peakMiB());
    if (peak === 0) throw new Error("The heap probe gave no sample.");
    if (!readFileSync(join(project, "copy")).equals(data)) throw new Error("The copy differs.");
    peaks.push(peak / 1024 / 1024);
    await stop();
  }
  return [
    atMost("Shell transfer: reply", replyBytes, 500, "bytes"),
    atMost("Shell transfer: live memory, 10 MB over 1 MB", peaks[1] - peaks[0], MEMORY_SLACK_MIB, "MiB"),
    {
      what: "Shell transfer: peak resident, 10 MB over 1 MB",
      measured: figure(resident[1] - resident[0], "MiB"),
      target: "none",
      met: true,
    },
  ];
}

async function runNoisy(first: number, count: Record<"right" | "failed" | "wrong", number>): Promise<void> {
  const { board, server, project, data, transfer, stop } = await start(20_000);
  writeFileSync(join(board.folder, "source"), data);
  for (let round = first; round < NOISY_TRANSFERS; round += NOISY_BOARDS) {
    const [name, sending] = [`copy${round}`, round % 2 === 0];
    Object.assign(board.line, { toBoard: noise(round, 8000, false), fromBoard: noise(round + 1000, 8000, true) });
    const failure = await (sending ? transfer("send", "source", name) : transfer("receive", name, "source")).then(
      () => undefined,
      (error: Error) => error.message,
    );
    const file = join(sending ? board.folder : project, name);
    const whole = existsSync(file) && readFileSync(file).equals(data);
    if (failure === undefined) count[whole ? "right" : "wrong"]++;
    else count[CLEAR_FAILURE.test(failure) && (whole || !existsSync(file)) ? "failed" : "wrong"]++;
    Object.assign(board.line, { toBoard: undefined, fromBoard: undefined });
    if (failure) await server.call("send", { keys: "ctrl-c", until: "board# " });
  }
  await stop();
}

export async function transferNoise(): Promise<Row[]> {
  const count = { right: 0, failed: 0, wrong: 0 };
  await Promise.all(Array.from({ length: NOISY_BOARDS }, (_, first) => runNoisy(first, count)));
  const measured = `${count.right} right, ${count.failed} failed`;
  const target = `${NOISY_TRANSFERS}, none wrong`;
  return [{ what: "Shell transfers with noise", measured, target, met: count.wrong === 0 && count.right > 0 }];
}

import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { flakyHistory, writeFlakyProject } from "../test/support/history.ts";
import { unityOutput } from "../test/support/unity.ts";
import { atMost, elapsedMs, figure, interleaved, type Row } from "./measure.ts";
import { startBenchwire } from "./servers.ts";

const BOOTS = { port: "qemu://mps2-an385", until: ["ready"], fail_on: ["timeout"], settle_ms: 0, wait_ms: 600_000 };
const COMMITS = 16;
const TRIALS = Number(process.env.BENCH_TRIALS ?? 20);

/** A board on TCP that prints as many Unity results as its command says, three of them failures. */
export async function suiteSize(): Promise<Row[]> {
  const board = createServer((socket) => {
    socket.setNoDelay().on("error", () => {});
    socket.on("data", (command) => socket.write(`${unityOutput(Number(command), [5, 500, 999])}> `));
  });
  await once(board.listen(0, "127.0.0.1"), "listening");
  const server = await startBenchwire();
  await server.call("open", { port: `tcp://127.0.0.1:${(board.address() as AddressInfo).port}` });
  let replyBytes = 0;
  const run = (count: number) => (): Promise<number> =>
    elapsedMs(async () => {
      const reply = await server.call("test", { flash: false, command: `${count}`, settle_ms: 0 });
      const { passed } = reply.tests as { passed: number };
      if (passed !== count - 3) throw new Error(`${count} cases gave ${JSON.stringify(reply)}.`);
      if (count === 1000) replyBytes = Buffer.byteLength(JSON.stringify(reply));
    });
  const { small, large } = await interleaved({ rounds: 7, warmUp: 2 }, { small: run(1000), large: run(10_000) });
  await server.close();
  board.close();
  return [
    atMost("test: reply for 1,000 cases, 3 failed", replyBytes, 1499, "bytes"),
    {
      what: "test: 10,000 cases against 1,000",
      measured: `${figure(large, "ms")}, ${(large / small).toFixed(1)}x`,
      floor: figure(small, "ms"),
      target: "at most 10x",
      met: large <= 10 * small,
    },
  ];
}

/** The time includes the build and QEMU's start. */
export async function flakyBoots(): Promise<Row[]> {
  const server = await startBenchwire([], writeFlakyProject(undefined, "#define EVERY 20\n"));
  const ms = await elapsedMs(async () => {
    const { runs } = await server.call("test", { ...BOOTS, times: 100 });
    if (JSON.stringify(runs) !== '{"total":100,"failed":5}') throw new Error(`The runs were ${JSON.stringify(runs)}.`);
  });
  await server.close();
  return [atMost("test: 100 boots in QEMU", ms / 1000, 15, "s")];
}

/** Each trial has a new repository, with the fault in another commit. */
export async function bisectTrials(): Promise<Row[]> {
  const server = await startBenchwire();
  let [right, runs, ms] = [0, 0, 0];
  for (let trial = 0; trial < TRIALS; trial++) {
    const firstBad = 1 + ((trial * 7 + 10) % COMMITS);
    const { root, commits } = flakyHistory(COMMITS, firstBad, "ONE_IN 20");
    const reply = await server.call("test", { ...BOOTS, project: root, good: commits[0] });
    if ((reply.first_bad as { commit: string } | undefined)?.commit === commits[firstBad]) right++;
    for (const each of reply.tried as { runs: number }[]) runs += each.runs;
    ms += reply.elapsed_ms as number;
  }
  await server.close();
  return [
    {
      what: "test: bisects of a 1-in-20 fault that are right",
      measured: `${right} of ${TRIALS}`,
      floor: `${Math.round(runs / TRIALS)} runs, ${figure(ms / TRIALS / 1000, "s")} each`,
      target: "at least 19 of 20",
      met: right >= 0.95 * TRIALS,
    },
  ];
}

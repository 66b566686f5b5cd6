import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { emulatorsOf } from "../test/support/qemu.ts";
import { tempDir } from "../test/support/scratch.ts";
import { atMost, elapsedMs, median, type Row } from "./measure.ts";
import { startBenchwire } from "./servers.ts";

const ROUNDS = 50;
const ENDING_MS = 5000;

/** Edits and flashes the Cortex-M example again and again, resets it, and then kills the server. */
export async function qemu(): Promise<Row[]> {
  const project = tempDir();
  cpSync("examples/cortex-m", project, { recursive: true });
  const source = readFileSync(join(project, "main.c"), "utf8");
  const server = await startBenchwire([], project);
  const until = ["> "];

  let right = 0;
  for (let round = 1; round <= ROUNDS; round++) {
    writeFileSync(join(project, "main.c"), source.replace("example ready", `build ${round}`));
    const { ok, text } = await server.call("flash", { port: "qemu://stm32vldiscovery", until, settle_ms: 0 });
    if (ok && text === `cortex-m build ${round}\n> `) right++;
  }

  const resets: number[] = [];
  const reset = async (): Promise<void> => {
    const { text } = await server.call("reset", { until });
    if (text !== `cortex-m build ${ROUNDS}\n> `) throw new Error(`A reset returned ${JSON.stringify(text)}.`);
  };
  while (resets.length < ROUNDS) resets.push(await elapsedMs(reset));

  if (emulatorsOf(project).length !== 1) throw new Error("Exactly one QEMU should be running.");
  process.kill(server.pid, "SIGKILL");
  const deadlineMs = performance.now() + ENDING_MS;
  while (emulatorsOf(project).length > 0 && performance.now() < deadlineMs) await sleep(20);
  await server.close();
  return [
    atMost("QEMU: reset to a short boot", median(resets), 100, "ms"),
    {
      what: "QEMU: flashes with the right banner",
      measured: `${right} of ${ROUNDS}`,
      target: "all",
      met: right === ROUNDS,
    },
    atMost("QEMU: left after kill -9 of the server", emulatorsOf(project).length, 0, "processes"),
  ];
}

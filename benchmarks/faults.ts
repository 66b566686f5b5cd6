import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { listProcesses } from "../src/base/process-table.ts";
import { FOR_STM32, faultsToml } from "../test/support/faults.ts";
import { startProbeRig } from "../test/support/probe.ts";
import { tempDir } from "../test/support/scratch.ts";
import { atMost, elapsedMs, median, type Row } from "./measure.ts";
import { type Server, startBenchwire } from "./servers.ts";

const ROUNDS = Number(process.env.BENCH_FAULTS ?? 5);
const WATCH_MS = 2000 * ROUNDS;
/** The first readings load code and start the probe's server. */
const WARM_UP_MS = 2000;
const NEVER = { until: ["never printed"] };

async function cpuPercent(server: Server): Promise<number> {
  const before = server.cpuMs();
  await sleep(WATCH_MS);
  return (100 * (server.cpuMs() - before)) / WATCH_MS;
}

async function measure(where: string, port: string, probe = ""): Promise<Row[]> {
  const project = tempDir();
  writeFileSync(join(project, "benchwire.toml"), faultsToml(FOR_STM32, probe));
  const server = await startBenchwire([], project);
  await server.call("flash", { port, until: ["boot\n"], settle_ms: 0 });

  const waiting = server.call("read", { ...NEVER, timeout_ms: WATCH_MS + 2 * WARM_UP_MS });
  await sleep(WARM_UP_MS);
  const watching = await cpuPercent(server);
  await waiting;
  const halts = String((await server.call("log", { events: true })).text).match(/\bhalt\b/g)?.length ?? 0;
  const idle = await cpuPercent(server);
  const helpers = listProcesses().filter(({ parent }) => parent === server.pid).length;

  const times: number[] = [];
  const fault = async (): Promise<void> => {
    const reply = JSON.stringify(await server.call("send", { data: "b", ...NEVER }));
    if (!reply.includes('"function":"load"')) throw new Error(`The fault was not traced: ${reply}`);
  };
  while (times.length < ROUNDS) {
    times.push(await elapsedMs(fault));
    await server.call("reset", { until: ["boot\n"] });
  }
  await server.close();
  return [
    atMost(`${where}: a silent fault ends a wait in`, median(times), 2000, "ms"),
    atMost(`${where}: CPU while watching for one`, watching, 1, "%"),
    atMost(`${where}: halts while watching`, halts, 0, "halts"),
    atMost(`${where}: CPU while nobody waits`, idle, 0.1, "%"),
    ...(probe ? [atMost(`${where}: running while nobody waits`, helpers, 0, "processes")] : []),
  ];
}

/** The CPU is the server's own. OpenOCD's share would be that of the stand-in probe's bit-banging. */
export async function faults(): Promise<Row[]> {
  const emulated = await measure("QEMU", "qemu://stm32vldiscovery");
  const rig = await startProbeRig();
  return [...emulated, ...(await measure("OpenOCD", rig.uart, `[probe]\n${rig.toml}`).finally(rig.stop))];
}

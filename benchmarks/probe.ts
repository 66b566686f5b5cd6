import { execFile } from "node:child_process";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { listProcesses } from "../src/base/process-table.ts";
import { buildDemo, startProbeRig } from "../test/support/probe.ts";
import { tempDir } from "../test/support/scratch.ts";
import { atMost, elapsedMs, figure, interleaved, type Row } from "./measure.ts";
import { startBenchwire } from "./servers.ts";

const FLASHES = Number(process.env.BENCH_FLASHES ?? 50);
const ROUNDS = Math.min(9, FLASHES);
const MAX_ADDED_MS = 300;
const EXIT_WAIT_MS = 5000;

/** Real OpenOCD, in front of the stand-in probe. The project has no build command, so no build is timed. */
export async function probe(): Promise<Row[]> {
  const rig = await startProbeRig();
  const project = tempDir();
  const elf = buildDemo(join(project, "app.elf"));
  writeFileSync(join(project, "benchwire.toml"), `[firmware]\nelf = "app.elf"\n[probe]\n${rig.toml}`);
  const server = await startBenchwire([], project);
  const flash = (connection: string) => server.call("flash", { connection, until: ["\n"], settle_ms: 0 });
  await server.call("open", { port: rig.uart, name: "uart" });

  const [program = "", ...args] = rig.openocd(`program ${elf} verify reset exit`);
  const helpers = () => listProcesses().filter(({ parent }) => parent === server.pid);
  const { bare, ours } = await interleaved(
    { rounds: ROUNDS, warmUp: 1 },
    {
      bare: async () => {
        while (helpers().length > 0) await sleep(10);
        return elapsedMs(() => promisify(execFile)(program, args));
      },
      ours: () =>
        elapsedMs(async () => {
          const { ok, cause } = await flash("uart");
          if (!ok) throw new Error(`The flash failed: ${cause}`);
        }),
    },
  );

  await server.call("open", { port: "rtt://", name: "rtt" });
  let right = 0;
  for (let count = 0; count < FLASHES; count++) {
    const banner = `build ${count}`;
    copyFileSync(buildDemo(undefined, banner), elf);
    const { ok, text } = await flash(count % 2 === 0 ? "uart" : "rtt");
    if (ok && String(text).trimEnd() === banner) right++;
  }

  const running = helpers().map(({ pid }) => pid);
  if (running.length === 0) throw new Error("No OpenOCD runs, so there is none to outlive the server.");
  process.kill(server.pid, "SIGKILL");
  const left = () => listProcesses().filter(({ pid }) => running.includes(pid)).length;
  for (let waitedMs = 0; left() > 0 && waitedMs < EXIT_WAIT_MS; waitedMs += 50) await sleep(50);
  const survivors = left();
  await rig.stop();

  return [
    { ...atMost("Added to OpenOCD's own program command", ours - bare, MAX_ADDED_MS, "ms"), floor: figure(bare, "ms") },
    {
      what: "Right banners through OpenOCD, UART and RTT",
      measured: `${right} of ${FLASHES}`,
      target: "all",
      met: right === FLASHES,
    },
    atMost("OpenOCD processes left after kill -9", survivors, 0, "left"),
  ];
}

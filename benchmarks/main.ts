import { debug } from "./debug.ts";
import { faults } from "./faults.ts";
import { framings } from "./framing.ts";
import { growth } from "./growth.ts";
import { handOver, roundTrip, start, wakeUp } from "./latency.ts";
import { loggingShell } from "./logging-shell.ts";
import { busyPorts, idle } from "./many-ports.ts";
import type { Row } from "./measure.ts";
import { openings } from "./openings.ts";
import { probe } from "./probe.ts";
import { qemu } from "./qemu.ts";
import { bisectTrials, flakyBoots, suiteSize } from "./testing.ts";
import { transferMemory, transferNoise, transferRate } from "./transfer.ts";
import { gibibyte, ingest, search } from "./volume.ts";
import { webPage, webSearch } from "./web-page.ts";

const BENCHMARKS: Record<string, () => Promise<Row[]> | Row[]> = {
  "round-trip": roundTrip,
  "wake-up": wakeUp,
  "logging-shell": loggingShell,
  start,
  "hand-over": handOver,
  ingest,
  gibibyte,
  search,
  openings,
  idle,
  "busy-ports": busyPorts,
  growth,
  framings,
  qemu,
  "suite-size": suiteSize,
  "flaky-boots": flakyBoots,
  bisect: bisectTrials,
  probe,
  debug,
  faults,
  "transfer-rate": transferRate,
  "transfer-memory": transferMemory,
  "transfer-noise": transferNoise,
  "web-page": webPage,
  "web-search": webSearch,
};

const print = (...cells: string[]): void =>
  console.log(cells.map((cell, column) => cell.padEnd([48, 26, 20, 22, 0][column])).join(""));

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
const unknown = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown) throw new Error(`No benchmark is called ${unknown}. There are: ${Object.keys(BENCHMARKS).join(", ")}.`);
if (process.platform !== "linux") throw new Error("The benchmarks need Linux, for its ptys and /proc.");

let missed = 0;
print("What", "Measured", "Floor", "Target");
for (const name of names) {
  for (const { what, measured, floor = "", target, met } of await BENCHMARKS[name]()) {
    print(what, measured, floor, target, met ? "met" : "MISSED");
    if (!met) missed++;
  }
}
process.exit(missed > 0 ? 1 : 0);

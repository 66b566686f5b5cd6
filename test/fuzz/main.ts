import { parseArgs } from "node:util";
import { createContext, Script } from "node:vm";
import { randomFor } from "./mutate.ts";
import { crashes } from "./targets/crashes.ts";
import { framings } from "./targets/framings.ts";
import { gdbMi } from "./targets/gdb-mi.ts";
import { guard } from "./targets/guard.ts";
import { journal } from "./targets/journal.ts";
import { rfc2217 } from "./targets/rfc2217.ts";
import { svd } from "./targets/svd.ts";
import { telemetry } from "./targets/telemetry.ts";
import { text } from "./targets/text.ts";
import { xmodem } from "./targets/xmodem.ts";

// A target makes a case from a source of randomness: its `input`, a `check` that throws, and for a parser that
// lives as long as a connection, `open`, which returns the way to feed one.
const TARGETS = { text, framings, rfc2217, xmodem, crashes, journal, telemetry, guard, "gdb-mi": gdbMi, svd };

const HANG_MS = 60_000;
/** No input is over 128 KiB, so only a parser that is worse than linear takes this long. */
const SLOW_CPU_MS = 1000;
const GROWTH_CHECK_EVERY = 1000;
const GROWTH_STEP_BYTES = 2 ** 21;
const MAX_FINDINGS = 5;

const interruptible = new Script("work()");
const context = createContext();

function withoutHanging(work) {
  context.work = work;
  return interruptible.runInContext(context, { timeout: HANG_MS });
}

async function checkInTime({ check }) {
  const before = process.cpuUsage();
  await withoutHanging(check);
  const cpuMs = process.cpuUsage(before).user / 1000;
  if (cpuMs > SLOW_CPU_MS) throw new Error(`It took ${Math.round(cpuMs)} ms of CPU.`);
}

/** Repeats the input without end: once its buffers are full, a parser must hold no more. */
function checkGrowth({ input, open }) {
  const feed = open();
  const bytes = Buffer.alloc(input.length * Math.ceil(4096 / input.length), input);
  let offset = 0;
  const heldAfter = (total) => {
    for (; offset < total; offset += bytes.length) feed({ offset, bytes });
    globalThis.gc();
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  };
  const held = [1, 2, 3].map((step) => heldAfter(step * GROWTH_STEP_BYTES));
  const growth = Math.min(held[1] - held[0], held[2] - held[1]);
  if (growth > GROWTH_STEP_BYTES / 4) throw new Error(`It holds ${growth} more bytes for every ${GROWTH_STEP_BYTES}.`);
}

async function fuzz(name, seed, seconds, only) {
  const deadline = Date.now() + seconds * 1000;
  let [count, findings] = [0, 0];
  do {
    const number = only ?? count;
    const made = TARGETS[name](randomFor(seed, number));
    try {
      await checkInTime(made);
      if (made.open && made.input.length > 0 && number % GROWTH_CHECK_EVERY === 0)
        withoutHanging(() => checkGrowth(made));
    } catch (error) {
      findings++;
      console.log(`\nnpm run fuzz -- ${name} --seed ${seed} --case ${number}`);
      const shown = only === undefined ? 600 : Number.POSITIVE_INFINITY;
      console.log(JSON.stringify(made.input.toString("latin1")).slice(0, shown));
      console.log(error.stack.slice(0, shown));
    }
    count++;
  } while (only === undefined && findings < MAX_FINDINGS && Date.now() < deadline);
  console.log(`${name}: ${count} cases with seed ${seed}, ${findings} failed`);
  if (findings > 0) process.exitCode = 1;
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string", default: "120" }, seed: { type: "string" }, case: { type: "string" } },
});
const unknown = positionals.find((name) => !Object.hasOwn(TARGETS, name));
if (unknown) throw new Error(`There is no target ${unknown}. There are: ${Object.keys(TARGETS).join(", ")}.`);
const seed = Number(values.seed ?? Math.floor(Math.random() * 1e6));
for (const name of positionals.length > 0 ? positionals : Object.keys(TARGETS)) {
  await fuzz(name, seed, Number(values.seconds), values.case && Number(values.case));
}

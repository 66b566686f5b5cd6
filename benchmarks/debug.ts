import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { bugsToml, STM32 } from "../test/support/debug.ts";
import { freePort } from "../test/support/rigs.ts";
import { startProcess, tempDir } from "../test/support/scratch.ts";
import { atMost, elapsedMs, figure, interleaved, median, type Row, timesFloor } from "./measure.ts";
import { type Server, startBenchwire } from "./servers.ts";

const ROUNDS = 15;
const REPLY_BYTES = 2000;
/** Time for `debug` to arm its watchpoint before the key that trips it is typed. */
const ARMING_MS = 1000;

async function flashed(project = tempDir()): Promise<Server> {
  writeFileSync(join(project, "benchwire.toml"), bugsToml());
  const server = await startBenchwire([], project);
  await server.call("flash", { port: STM32, until: ["beat"], settle_ms: 0 });
  return server;
}

/** The size of one call's reply, which must name the function at fault. */
async function replySize(what: string, culprit: string, reply: Promise<unknown>): Promise<Row> {
  const text = JSON.stringify(await reply);
  if (!text.includes(`"function":"${culprit}"`)) throw new Error(`${what} was not traced to ${culprit}: ${text}`);
  return atMost(`Debug: one call for ${what}`, Buffer.byteLength(text), REPLY_BYTES, "bytes");
}

async function replySizes(server: Server): Promise<Row[]> {
  const watching = server.call("debug", { watch: ["config.limit"] });
  await sleep(ARMING_MS);
  await server.call("send", { data: "o" });
  const overwrite = await replySize("an overwritten global", "set_name", watching);
  await server.call("send", { data: "h", until: ["hang"] });
  const hang = await replySize("a hang", "wait_ready", server.call("debug"));
  await server.call("reset", { until: ["beat"] });
  await server.call("send", { data: "b" });
  return [overwrite, hang, await replySize("a HardFault", "main", server.call("debug"))];
}

/** The floor is gdb by itself, attaching to a QEMU that runs the same firmware. */
export async function debug(): Promise<Row[]> {
  const project = tempDir();
  const server = await flashed(project);
  const [elf, stub] = [join(project, "app.elf"), await freePort()];
  const qemu = startProcess([
    ...["qemu-system-arm", "-M", "stm32vldiscovery", "-nic", "none", "-display", "none", "-serial", "stdio"],
    ...["-kernel", elf, "-gdb", `tcp:127.0.0.1:${stub}`],
  ]);
  await qemu.until((output) => output.includes("beat"));
  const batch = ["-nx", "-batch", "-ex", `target remote 127.0.0.1:${stub}`, "-ex", "backtrace", elf];

  const halts: number[] = [];
  const { bare, first, later } = await interleaved(
    { rounds: ROUNDS, warmUp: 1 },
    {
      bare: () => elapsedMs(() => promisify(execFile)("gdb-multiarch", batch)),
      async first() {
        const fresh = await flashed();
        return elapsedMs(() => fresh.call("debug")).finally(() => fresh.close());
      },
      later: () => elapsedMs(async () => halts.push(Number((await server.call("debug")).halted_ms))),
    },
  );
  const sizes = await replySizes(server);
  await Promise.all([server.close(), qemu.stop()]);
  return [
    ...sizes,
    timesFloor("Debug: first call", first, bare, 1.5),
    timesFloor("Debug: later calls", later, bare, 0.5),
    { what: "Debug: the core is halted for", measured: figure(median(halts), "ms"), target: "none", met: true },
  ];
}

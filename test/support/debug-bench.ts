// Servers with test/rigs/cm-bugs.c running on a board, one for each way to reach a gdb server.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { listProcesses } from "../../src/base/process-table.ts";
import { startServer } from "./client.ts";
import { bugsCommand, bugsToml, STM32 } from "./debug.ts";
import { projectWith } from "./guarded.ts";
import { startProbeRig } from "./probe.ts";
import { freePort } from "./rigs.ts";
import { startProcess, tempDir } from "./scratch.ts";

export const PATIENT = { timeout_ms: 30_000 };
export const BOOT_WAIT = { until: ["beat"], ...PATIENT };
export const BOOT = { ...BOOT_WAIT, settle_ms: 0 };

export function helpersOf(server) {
  const { call } = server;
  const events = async (): Promise<string> => (await call("log", { events: true, lines: 1000 })).text;
  const halts = async (): Promise<number> => (await events()).split(/\bresume\b/).length;
  return {
    ...server,
    events,
    debug: (args = {}) => call("debug", { ...PATIENT, ...args }),
    /** Twice, since a breakpoint that was left armed would let one beat through. */
    async expectRunning() {
      for (const from of ["now", "now"])
        expect((await call("read", { from, until: ["beat"], ...PATIENT })).stop).toBe("match");
    },
    /** Starts a call that lets the core run, and resolves once it does. */
    async whileRunning(args, options = {}) {
      const before = await halts();
      const reply = server.raw("debug", { ...PATIENT, ...args }, options).then(
        ({ structuredContent }) => structuredContent,
        (error) => error,
      );
      await expect.poll(halts).toBeGreaterThan(before);
      return { reply };
    },
    press: (data: string, until: string) => call("send", { data, until: [until], ...PATIENT }),
    /** Ends one of this server's own programs, as a crash would. */
    killChild(name: string) {
      const isNamed = ({ pid }) =>
        execFileSync("ps", ["-o", "comm=", "-p", `${pid}`], { encoding: "utf8" }).includes(name);
      process.kill(
        listProcesses()
          .filter(({ parent }) => parent === server.pid)
          .find(isNamed).pid,
        "SIGKILL",
      );
    },
  };
}

export async function onQemu(more = "", flags: string[] = [], options = {}) {
  const server = await startServer({ project: projectWith(bugsToml(more, ...flags)), ...options });
  await server.call("flash", { port: STM32, ...BOOT });
  return helpersOf(server);
}

/** The chip has the firmware already, since the rig writes flash slowly. */
export async function onProbe() {
  const project = tempDir();
  const [compiler, ...args] = bugsCommand(join(project, "app.elf"));
  execFileSync(compiler, args);
  const rig = await startProbeRig(join(project, "app.elf"));
  onTestFinished(rig.stop);
  const edit = (more: string): void => writeFileSync(join(project, "benchwire.toml"), bugsToml(more));
  edit(`[probe]\n${rig.toml}`);
  const server = await startServer({ project });
  await server.call("open", { port: rig.uart });
  return { ...helpersOf(server), rig, edit };
}

/** QEMU's stub stands for a gdb server that the user started. */
export async function onAddress() {
  const [stub, uart, project] = [await freePort(), await freePort(), tempDir()];
  const [compiler, ...args] = bugsCommand(join(project, "app.elf"));
  execFileSync(compiler, args);
  const qemu = startProcess([
    ...["qemu-system-arm", "-M", "stm32vldiscovery", "-nic", "none", "-display", "none", "-monitor", "stdio"],
    ...["-kernel", join(project, "app.elf"), "-gdb", `tcp:127.0.0.1:${stub}`],
    ...["-serial", `tcp:127.0.0.1:${uart},server=on,wait=off,nodelay=on`],
  ]);
  onTestFinished(qemu.stop);
  qemu.child.stdin.write("info status\n");
  await qemu.until((output) => output.includes("VM status"));
  writeFileSync(join(project, "benchwire.toml"), bugsToml(`[probe]\naddress = "127.0.0.1:${stub}"\n`));
  const server = await startServer({ project });
  await server.call("open", { port: `tcp://127.0.0.1:${uart}` });
  return helpersOf(server);
}

import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BenchError } from "../../base/errors.ts";
import type { GdbPort, RunningChip } from "../debug-access.ts";
import type { GdbSession } from "../gdb/session.ts";
import { freePorts } from "../probe/server-process.ts";
import type { Emulator } from "./emulator.ts";

/** The stub reports the pauses for a software reset and for a watchdog as these. */
const REBOOT_SIGNALS = ["SIGQUIT", "SIGALRM"];

/** Whoever reaches the stub can use QEMU's monitor, so it listens only while gdb connects, and privately if it can. */
async function connect({ qmp }: Emulator, gdb: GdbSession, signal: AbortSignal): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "benchwire-gdb-"));
  try {
    const onTcp = process.platform === "win32";
    const address = onTcp ? `tcp:127.0.0.1:${(await freePorts(1))[0]}` : join(folder, "stub");
    const device = onTcp ? address : `unix:${address.replaceAll(",", ",,")},server=on,wait=off`;
    const answer = await qmp.monitor(`gdbserver ${JSON.stringify(device)}`);
    if (!answer.includes("Waiting for gdb"))
      throw new BenchError("emulator_failed", `QEMU: ${answer.trim()}`, "Check `args` under [qemu].");
    await gdb.console(`target remote ${address}`, signal);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * Before QEMU 8 neither the stub nor the monitor shows the stack pointer that is not in use. The saved state of the
 * devices has it, after this name and a version. The command that saves them needs no Xen.
 */
export async function otherStackPointer({ qmp }: Emulator): Promise<number | undefined> {
  const name = "cpu/m/other-sp";
  const folder = mkdtempSync(join(tmpdir(), "benchwire-state-"));
  try {
    const filename = join(folder, "devices");
    await qmp.execute("xen-save-devices-state", { filename, live: false });
    const state = readFileSync(filename);
    const at = state.indexOf(name);
    return at < 0 ? undefined : state.readUInt32BE(at + name.length + 4);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** QEMU's own gdb stub. */
export function openStub(emulator: Emulator): GdbPort {
  emulator.debugged = true;
  return {
    ended: emulator.whenEnded().then(() => "QEMU has ended."),
    dropsInterrupts: true,
    connect: (gdb, signal) => connect(emulator, gdb, signal),
    resetHalted: (_gdb, whileHalted) => emulator.resetPaused(whileHalted),
    async stoppedToReboot(signalName) {
      if (!REBOOT_SIGNALS.includes(signalName)) return false;
      await emulator.whenRebooted();
      return true;
    },
    disconnect: async (gdb) => void (await gdb.command("-target-detach")),
    async close() {
      emulator.debugged = false;
      if (!emulator.running) return;
      await emulator.qmp.monitor("gdbserver none").catch(() => {});
      // Detaching resumes no machine that is paused for a reboot.
      await emulator.resume().catch(() => {});
    },
  };
}

/** The monitor reads as the core does, so it reaches the core's own system registers too. */
export function readRunning({ qmp }: Emulator): RunningChip {
  return {
    async readWords(address, count) {
      const text = await qmp.monitor(`x /${count}xw ${address}`);
      const words = [...text.matchAll(/ (0x[\da-f]{8})/g)].map(([, word]) => Number(word));
      if (words.length === count) return words;
      throw new BenchError("emulator_failed", `QEMU has no memory at 0x${address.toString(16)}.`, "Check the address.");
    },
    close: async () => {},
  };
}

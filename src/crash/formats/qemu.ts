import type { Crash, Frame } from "../../journal/crash.ts";
import { type CrashFormat, capture, captureAddress } from "../format.ts";

/** QEMU does not emulate a Cortex-M's lockup: it prints this and the registers, and aborts. */
const LOCKUP = "qemu: fatal: Lockup: ";

function parse(dump: string): Crash {
  const [pc, lr] = [captureAddress(dump, /R15=([\da-f]{8})/), captureAddress(dump, /R14=([\da-f]{8})/)];
  // In a handler the link register holds an EXC_RETURN code, which is no address.
  const caller: Frame[] = lr && !lr.startsWith("0xff") ? [{ address: lr, role: "link" }] : [];
  return {
    kind: "lockup",
    reason: `The core locked up, on a fault that no handler could take: ${capture(dump, /Lockup: (.*)/)}`,
    frames: pc ? [{ address: pc }, ...caller] : [],
  };
}

export const qemu: CrashFormat = {
  markers: [LOCKUP],
  opens: (line) => line.includes(LOCKUP),
  continues: (line) => /^R\d\d=[\da-f]{8} /.test(line),
  ends: (line) => line.startsWith("XPSR="),
  maxUnrelatedLines: 3,
  parse,
};

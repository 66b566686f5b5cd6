import { killAllChildrenNow } from "../base/process-tree.ts";
import type { Bench } from "../bench/bench.ts";
import { printNotice } from "./output.ts";

/** The time limit for closing. A stuck device can block a clean close, and clients do not wait long. */
const CLOSE_MS = 3000;

export function untilSignal(): Promise<string> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve(signal));
  });
}

/** Runs until `ended` settles or a signal arrives. Then ends every child, frees every port and exits. */
export async function runUntil(bench: Bench, ended: Promise<void>, beforeClosing?: () => void): Promise<never> {
  process.on("exit", killAllChildrenNow);
  await Promise.race([ended, untilSignal()]);
  // The client that read our messages may be gone.
  process.stderr.on("error", () => {});
  beforeClosing?.();
  const closed = bench.close();
  const flashers = bench.workspace.jobs.finishing();
  if (flashers.length > 0) printNotice("A flasher is writing. The server ends when it has finished.");
  await Promise.all(flashers);
  await Promise.race([closed, new Promise((resolve) => setTimeout(resolve, CLOSE_MS))]);
  process.exit(0);
}

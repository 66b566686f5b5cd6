import { cpSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { findProgram } from "../../../base/find-program.ts";
import { packagePath } from "../../../base/package-root.ts";
import type { DemoClient } from "../../../mcp/demo-client.ts";
import type { ResolvedFrame } from "../../../symbols/backtrace.ts";
import type { ResolvedCrash } from "../../../symbols/resolve.ts";
import { indented, printLines } from "../../output.ts";
import { expectText, showingCalls, unexpectedReply } from "./show.ts";

const PROGRAMS = ["qemu-system-arm", "arm-none-eabi-gcc", "make"];

export function programsMissingForFault(): string[] {
  return PROGRAMS.filter((program) => !findProgram(program, { cwd: process.cwd() }));
}

export function copyCortexExample(project: string): void {
  const filter = (path: string): boolean => !["build", "logs"].includes(basename(path));
  cpSync(packagePath("examples", "cortex-m"), project, { recursive: true, filter });
}

function placeOf(frame: ResolvedFrame): string {
  return frame.file ? `${frame.function} at ${basename(frame.file)}:${frame.line}` : String(frame.address);
}

function conclusionOf([top]: ResolvedFrame[]): string[] {
  if (!top?.file || !top.line) return ["With gdb-multiarch or arm-none-eabi-gdb, the reply also has the line."];
  const source = readFileSync(top.file, "utf8").split("\n")[top.line - 1] ?? "";
  return [`The firmware printed nothing, and the fault is in ${placeOf(top)}:`, indented(source)];
}

/** The second demo: a Cortex-M in QEMU takes a HardFault that prints nothing, and the reply says where. */
export async function findSilentFault(client: DemoClient): Promise<void> {
  const call = showingCalls(client);
  printLines("", "The second demo finds a fault that prints nothing. The board is an STM32F100 in QEMU.");
  const boot = await call("flash", { port: "qemu://stm32vldiscovery", until: ["> "] });
  if (boot.stage !== "boot") {
    printLines("", `The second demo ends here, because the ${boot.stage} failed. ${boot.hint ?? ""}`);
    return;
  }
  expectText("flash", boot, "cortex-m example ready");
  const reply = await call("exec", { command: "fault" });
  if (!reply.crash) throw unexpectedReply("exec", reply, "a crash");
  const { reason, fault_address, backtrace = [] } = reply.crash as ResolvedCrash;
  printLines(
    indented(`crash: ${reason}, address ${fault_address}`),
    ...backtrace.map((frame) => indented(placeOf(frame), 4)),
  );
  printLines("", ...conclusionOf(backtrace));
}

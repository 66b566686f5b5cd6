import type { Crash } from "../../journal/crash.ts";
import { faultIn } from "../fault-registers.ts";
import { type CrashFormat, capture, captureAddress, printedFrame } from "../format.ts";

const HEADING = /^\+\+ MbedOS (?:Fault Handler|Error Info) \+\+$/;

function parse(dump: string): Crash {
  const task = capture(dump, /^Current Thread: (?!<unnamed>|Id:)(.{1,60}?) +(?:<handler> +)?Id:/m);
  // The error report that follows a fault has registers of its own, which are the handler's.
  if (dump.includes("FaultType: ")) return { ...faultIn(dump.split("-- MbedOS Fault Handler --")[0] ?? ""), task };
  const reason = capture(dump, /^Error Message: (.+)/m, /^(Error Status: .*)/m) ?? "mbed_error()";
  const caller = captureAddress(dump, /^Location: 0x([\da-f]+)/im);
  return {
    kind: /stack overflow/i.test(reason)
      ? "stack_overflow"
      : reason.startsWith("Assertion failed")
        ? "assert"
        : "panic",
    reason,
    frames: [
      ...printedFrame(/^File: ?(?<file>.+)\+(?<line>\d+)$/m.exec(dump)?.groups),
      ...(caller ? [{ address: caller, role: "return" as const }] : []),
    ],
    task,
  };
}

/** Mbed OS, also under Arduino's Mbed cores. A fault is followed by an error report, except in a release build. */
export const mbed: CrashFormat = {
  markers: ["++ MbedOS "],
  opens: (line) => HEADING.test(line),
  continues: (line) =>
    /^(?:\w{2,9} {0,4}:|(?:Error \w+|Current Thread|Threads? Info|Stack Dump):|For more info|-- MbedOS |0x\w{8}:)| State: 0x/.test(
      line,
    ),
  ends: (line) => line === "-- MbedOS Error Info --",
  closesHeader: (line) => line.includes("Error Info"),
  maxUnrelatedLines: 4,
  parse,
};

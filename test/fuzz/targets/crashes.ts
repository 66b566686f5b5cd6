import assert from "node:assert/strict";
import { CrashDetector } from "../../../src/crash/detector.ts";
import * as dumps from "../../support/crash-dumps.ts";
import * as runtimes from "../../support/runtime-dumps.ts";
import { inBlocks, mutated } from "../mutate.ts";

const SAMPLES = [
  ...runtimes.OWN_HANDLERS,
  runtimes.traceback() + runtimes.PYTHON_BANNER,
  ...Object.values({ ...dumps, ...runtimes }).filter((dump) => typeof dump === "string"),
  ...[dumps.espBoot(), dumps.espBoot("0xc (RTC_SW_CPU_RST)"), dumps.xtensaPanic(), dumps.riscvPanic()],
  ...[dumps.esp8266Crash(), dumps.zephyrRiscv(), dumps.xtensaAbort("abort() was called at PC 0x42001d00")],
  "U-Boot 2024.01 (Jan 08 2024)\n[    0.000000] Linux version 6.6.8\n*** Booting Zephyr OS build v3.7.0 ***\n",
];
const TOKENS = [..."\n :[]()<>+/*=-0f", "0x", "0x40081234:0x3ffb0000 ", "[   1.5] ", "E (5) ", ...SAMPLES];

function findings(blocks) {
  const detector = new CrashDetector();
  return [...blocks.flatMap(({ bytes }) => detector.push(bytes.toString("latin1"), 0)), ...detector.settle()];
}

/** Findings are the same however the text is cut, lie inside it, and are bounded. */
export function crashes(random) {
  const input = mutated(random, SAMPLES, TOKENS);
  return {
    input,
    check() {
      const whole = findings([{ bytes: input }]);
      assert.deepEqual(findings(inBlocks(random, input)), whole);
      for (const finding of whole) {
        assert.ok(finding.from >= 0 && finding.from < finding.to && finding.to <= input.length, "It lies outside.");
        assert.ok(JSON.stringify(finding).length < 32_000, "A finding has no bound.");
      }
    },
    open() {
      const detector = new CrashDetector();
      return ({ bytes, offset }) => detector.push(bytes.toString("latin1"), offset);
    },
  };
}

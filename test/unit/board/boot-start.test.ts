import fc from "fast-check";
import { expect, test } from "vitest";
import { findBootStart } from "../../../src/board/boot-start.ts";

/** `chunks` are [milliseconds, text]. The restart is asked for at 0. Returns the text from the boot's start on. */
function bootOf(chunks, { sameFirmware = false } = {}) {
  let end = 0;
  const records = chunks.map(([ms, text]) => {
    end += text.length;
    return { kind: "received", offset: end - text.length, wallUs: 1e9 + ms * 1000, bytes: Buffer.from(text), ms };
  });
  const journal = { end, records: (from, to) => records.filter(({ offset }) => offset >= from && offset < to) };
  const from = records.find(({ ms }) => ms >= 0)?.offset ?? end;
  const start = findBootStart(journal, 0, { from, beganUs: 1e9, earlierBoot: sameFirmware ? 0 : undefined });
  return chunks
    .map(([, text]) => text)
    .join("")
    .slice(start);
}

const beats = (fromMs, count, periodMs, first = 1, line = (n) => `tick ${n}\r\n`) =>
  Array.from({ length: count }, (_, n) => [fromMs + n * periodMs, line(first + n)]);

test.each([
  [
    "a quiet board's first byte",
    [
      [-9000, "boot v1\n"],
      [400, "boot v2\n"],
    ],
    "boot v2\n",
  ],
  [
    "a banner that differs from the last only in a number",
    [
      [-300, "boot 1\n"],
      [400, "boot 2\n"],
    ],
    "boot 2\n",
  ],
  ["the banner after a heartbeat", [...beats(-450, 8, 100), [600, "boot\n"], [610, "tick 1\r\n"]], "boot\ntick 1\r\n"],
  ["a port that was opened just before", [...beats(30, 4, 100, 57), [600, "boot\n"]], "boot\n"],
  ["a counter that starts again", [...beats(-450, 8, 100, 50), ...beats(350, 2, 100, 0)], "tick 0\r\ntick 1\r\n"],
  ["a line that the halt cut", [...beats(-450, 6, 100), [150, "tic"], [600, "boot\n"]], "boot\n"],
  ["a boot that has not begun", beats(-450, 8, 100), ""],
  ["readings that go up and down", [...beats(-450, 8, 100, 0, (n) => `t=${20 + (n % 3)}.5\n`), [300, "up\n"]], "up\n"],
  [
    "like lines in a burst",
    [
      [-9000, "init 1\ninit 2\ninit 3\n"],
      [90, "init 1\ninit 2\n"],
    ],
    "init 1\ninit 2\n",
  ],
  [
    "reports whose words change",
    [...beats(-450, 8, 100, 0, (n) => `state ${"abcdefgh"[n]}x\n`), [600, "state init\n"]],
    "state init\n",
  ],
  [
    "a banner that shares only its log level with the reports",
    [...beats(-450, 8, 100, 0, (n) => `[INFO] state ${"abcdefgh"[n]}x\n`), [350, "[INFO] boot\n"]],
    "[INFO] boot\n",
  ],
  ["a row of dots that never ends", [...beats(-450, 40, 20, 0, () => "."), [600, "boot\n"]], "boot\n"],
  ["a heartbeat of new firmware alone", beats(900, 3, 100, 0), "tick 0\r\ntick 1\r\ntick 2\r\n"],
])("finds the boot with %s", (_, chunks, boot) => {
  expect(bootOf(chunks)).toBe(boot);
});

test("after a reset, the boot begins as the last one did, whatever came just before", () => {
  const chunks = [
    [-900, "boot\n"],
    [20, "wifi is up\n"],
    [90, "boot\n"],
  ];
  expect(bootOf(chunks, { sameFirmware: true })).toBe("boot\n");
});

test("no line of a heartbeat gets into the boot, at any pace and however long the flasher takes", () => {
  const some = (min, max) => fc.integer({ min, max });
  fc.assert(
    fc.property(some(5, 1500), some(3, 40), some(0, 40), some(0, 3000), (periodMs, before, during, haltMs) => {
      const old = beats(-before * periodMs, before + during, periodMs, 100, (n) => `I (${n * periodMs}) app: alive\n`);
      const fresh = [[during * periodMs + haltMs, "boot\nI (1) app: alive\n"]];
      expect(bootOf([...old, ...fresh])).toBe(fresh[0][1]);
    }),
  );
});

import { expect, onTestFinished, test } from "vitest";
import { stampNow } from "../../../src/base/clock.ts";
import { storedOutput } from "../../../src/connection/output.ts";
import { restOfLine } from "../../../src/connection/wait/rest-of-line.ts";
import { JournalStore } from "../../../src/journal/store.ts";
import { tempDir } from "../../support/scratch.ts";

const LONG = `${"x".repeat(2000)}END`;

test.for([
  ["the exact echo of a long write", LONG, LONG, undefined],
  ["the echo of a short write", "END", "END", " 42"],
  ["a long echo and more", LONG, `${LONG}:`, ": 42"],
  ["an answer as long as the write", LONG, LONG.replaceAll("x", "y"), " 42"],
])("whether the rest of a line is awaited after %s", async ([, sent, printed, rest]) => {
  const journal = new JournalStore(tempDir(), 2 ** 20).openWriter("serial");
  onTestFinished(() => journal.close());
  const print = (text) => journal.appendReceived(Buffer.from(text), stampNow());
  print(printed);
  const output = {
    ...storedOutput(journal),
    state: "open",
    // The line's 20 ms never run out, and the device finishes it only if somebody waits.
    lastHeardMs: performance.now() + 60_000,
    subscribe(listener) {
      setImmediate(() => {
        print(" 42\n");
        listener();
      });
      return () => {};
    },
  };
  const outcome = { stop: "match", from: 0, next: printed.indexOf("END") + 3 };
  const write = { signal: new AbortController().signal, sent: Buffer.from(sent) };
  expect(await restOfLine(output, outcome, 4096, write)).toBe(rest);
});

import assert from "node:assert/strict";
import { MatchStream } from "../../../src/text/match-stream.ts";
import { bytesOf, inBlocks, mutated } from "../mutate.ts";

const SAMPLES = [
  "\x1b[0;32mI (312) app: ready\x1b[0m\r\n21\xc2\xb0C \xf0\x9f\x98\x80\r\n",
  "\x1b[?2004h\x1b]0;me@pc: ~\x07me@pc:~$ lx\b\x1b[Ks\r\n\x1b[?2004l\ra  b\r\n",
  "10%\r20%\r\x1b[K100%\r\nHit any key:  3 \b\b\b 2 \b\b\b 0 \r\n=> ",
  "0123456789 \rabc\x1b[A\x1b[3C\x1b[2P\x1b[1@x\r\n\x1b7\x1b[999;999H\x1b[6n\x1b8",
];
const TOKENS = [
  ..."\r\n\b\x1b\x07\0\t []a;9\xc2\xe2\xf0\x80",
  ...["\r\n", "\xf0\x9f\x98\x80", "\x1b]0;", "\x1bP+", "\x1b\\", "\x1b(B", "\x1b7", "\x1b8"],
  ...[..."ABCDGHJKPX@m"].flatMap((action) => ["", "1", "2", "9999"].map((count) => `\x1b[${count}${action}`)),
];
const LAST_LINE = "\r\nlog\x1b[1min: \xc2\xb0 more\r\n";
/** Edits reach back only so far, and how far depends on where a longer line was handed on. */
const LONG_LINE = /[^\n]{4096}/;

function view(width, blocks) {
  let [shown, streamed] = ["", ""];
  const collect = (lines) => {
    shown += lines;
  };
  const stream = new MatchStream(width, { lines: collect });
  for (const block of blocks) streamed += stream.push(block).text;
  stream.view.peek(collect);
  return { shown, streamed, stream };
}

/** The text is the same however it is cut, has no control characters, and shows the next line. */
export function text(random) {
  const input = mutated(random, SAMPLES, TOKENS);
  const width = random.pick([1, 10, 80, 1000]);
  return {
    input,
    check() {
      const bytes = Buffer.concat([input, bytesOf(LAST_LINE)]);
      const whole = view(width, [{ offset: 0, bytes }]);
      const { shown, streamed, stream } = view(width, inBlocks(random, bytes));
      if (input.length < 8192 || !whole.shown.split("\n").some((line) => LONG_LINE.test(line.slice(0, 4096)))) {
        assert.ok(shown === whole.shown && streamed === whole.streamed, "The cuts changed the text.");
      }
      assert.doesNotMatch(shown + streamed, /[\x00-\x08\x0b-\x1f\x7f]/);
      assert.ok(streamed.endsWith("login: ° more\n"), "Noise hid the next line.");
      assert.equal(stream.offsetAt(streamed.length - " more\n".length), bytes.length - " more\r\n".length);
    },
    open() {
      const stream = new MatchStream(width, { lines() {} });
      return (block) => stream.push(block);
    },
  };
}

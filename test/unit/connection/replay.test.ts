import fc from "fast-check";
import { expect, test } from "vitest";
import { Terminal } from "../../../src/connection/terminal.ts";
import { replayStart } from "../../../src/ipc/replay.ts";
import { openEmulator } from "../../../src/text/screen.ts";
import { RESET_MODES } from "../../../src/text/terminal-modes.ts";
import { TextView } from "../../../src/text/text-view.ts";

const SIZE = { rows: 6, cols: 12 };
const [ENTER, LEAVE] = ["\x1b[?1049h", "\x1b[?1049l"];

const write = (emulator, data) => new Promise((parsed) => emulator.write(data, parsed));

function stateOf(emulator) {
  const { active } = emulator.buffer;
  const describe = (cell) => {
    const flags = ["Bold", "Dim", "Underline", "Inverse"].filter((flag) => cell[`is${flag}`]());
    const ink = cell.getChars().trim() || flags.length > 0 ? `${flags} ${cell.getFgColor()}` : "";
    return `${cell.getChars() || " "}${ink}/${cell.getBgColor()}`;
  };
  const row = (_, y) => Array.from({ length: SIZE.cols }, (_, x) => describe(active.getLine(y).getCell(x))).join("|");
  const { coreService, coreMouseService } = emulator._core;
  return {
    screen: active.type,
    rows: Array.from({ length: SIZE.rows }, row),
    cursor: [active.cursorX, active.cursorY, coreService.isCursorHidden, coreService.decPrivateModes.cursorStyle],
    modes: { ...emulator.modes, mouseEncoding: coreMouseService.activeEncoding },
  };
}

/** The states of a terminal that saw all of `before`, and of one that joined after it. Both then get `after`. */
async function joinLate(before, after, replayBytes = 64) {
  const bytes = Buffer.from(before);
  const blocks = (from, to) => (from < to ? [{ offset: from, bytes: bytes.subarray(from, to) }] : []);
  const journal = { start: 0, end: bytes.length, blocks };
  const terminal = new Terminal(journal, SIZE, { mayAnswer: () => false });
  new TextView(SIZE.cols, { escape: (sequence, end) => terminal.escape(sequence, end) }).push(bytes, 0);
  const { from, picture } = await replayStart({ journal, start: 0, terminal, resizable: true }, replayBytes);
  const [early, late] = await Promise.all([openEmulator(SIZE), openEmulator(SIZE)]);
  await Promise.all([
    write(early, before + after),
    write(late, Buffer.concat([Buffer.from(picture), bytes.subarray(from), Buffer.from(after)])),
  ]);
  return { early: stateOf(early), late: stateOf(late) };
}

const csi = (...sequences) => sequences.map((sequence) => `\x1b[${sequence}`);
const switches = ["4", "?1", "?7", "?25", "?1000", "?1002", "?1004", "?1006", "?2004"];
const drawing = fc
  .array(
    fc.oneof(
      fc.constantFrom("lqk", "a long line of text", "é", "\r\n", "\x1b7", "\x1b8", "\x1bM", "\x1b=", "\x1b>"),
      fc.constantFrom(...csi("m", "1m", "22;2m", "4m", "7m", "31m", "102m", "38;5;200m", "48;2;1;2;3m")),
      fc.constantFrom(...csi("H", "3;4H", "6;12H", "2;5r", "r", "K", "2J", "L", "M", "5 q")),
      fc.constantFrom(...csi(...switches.flatMap((mode) => [`${mode}h`, `${mode}l`]))),
    ),
    { maxLength: 40, size: "max" },
  )
  .map((parts) => parts.join(""));
const lines = (count) => Array.from({ length: count }, (_, index) => `line ${index}\r\n`).join("");

test("a late viewer's terminal follows a full-screen program like one that saw it start", async () => {
  await fc.assert(
    fc.asyncProperty(drawing, drawing, async (before, after) => {
      const { early, late } = await joinLate(`${lines(20)}${ENTER}\x1b[H${before}`, after);
      expect(late).toEqual(early);
    }),
  );
});

test("a viewer that skips or detaches is left with none of a program's modes", async () => {
  const [fresh, used] = await Promise.all([openEmulator(SIZE), openEmulator(SIZE)]);
  const modes = csi(...switches.map((mode) => `${mode}h`), "?7;25l", "5 q", "2;4r", "?6h", "7m").join("");
  await Promise.all([write(fresh, lines(9)), write(used, `${ENTER}${modes}\x1b=\x1b(0${RESET_MODES}${lines(9)}`)]);
  expect(stateOf(used)).toEqual(stateOf(fresh));
});

const VALUES = "\x1b[2;7H21.5".repeat(30);

test.each([
  ["the shell behind a program", `\x1b[32m${lines(20)}$ vi\r\n${ENTER}${VALUES}`, `${LEAVE}$ `],
  ["the shell behind two programs", `${lines(20)}${ENTER}${VALUES}${LEAVE}$ vi\r\n${ENTER}${VALUES}`, LEAVE],
  ["the shell after a program", `${lines(20)}${ENTER}${VALUES}${LEAVE}$ \r\n$ `, ""],
  ["modes and a colour that were set long ago", `\x1b[?2004;1002;1006h\x1b[?25l\x1b[1m\x1b[33m${lines(20)}`, "x"],
  ["a dashboard's labels", `\x1b[2J\x1b[2;1H\x1b[7mtemp\x1b[m${VALUES}`, ""],
  ["a heading above a scroll region", `heading\x1b[2;6r\x1b[6;1H${lines(20)}`, lines(2)],
  ["line drawing", `${ENTER}\x1b)0\x0elqk\x1b[2;1H`, "mqj\x0fq"],
  ["origin mode", `${ENTER}\x1b[3;5r\x1b[?6h\x1b[2;2H`, "a\x1b[Hb"],
  ["wide characters", `${ENTER}温度计温度计温度计温度计\x1b[m`, "x"],
  ["a reset after a program was killed", `${ENTER}\x1b[?1000h${VALUES}\x1bc${lines(20)}`, ""],
  ["a soft reset", `\x1b[?1;2004h\x1b[31m\x1b[!p${lines(20)}`, ""],
  ["a sequence that has not all arrived", `${ENTER}${VALUES}\x1b[3`, "1mred"],
])("a late viewer gets %s", async (_, before, after) => {
  const { early, late } = await joinLate(before, after);
  expect(late).toEqual(early);
});

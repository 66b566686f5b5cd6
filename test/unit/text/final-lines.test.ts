import fc from "fast-check";
import { expect, test } from "vitest";
import { FinalLines } from "../../../src/text/final-lines.ts";

const LONG = "x".repeat(100);

test.each([
  ["a percentage", "Writing 10%\rWriting 55%\rWriting 100%\r\n", "Writing 100%\n"],
  ["a CR before each state", "go\r\n\r[#  ] 1/3\r[## ] 2/3\r[###] 3/3 done\r\n", "go\n[###] 3/3 done\n"],
  ["an address", "at 0x00010a00 (5 %)\rat 0x0001bf00 (9 %)\r\r\n", "at 0x0001bf00 (9 %)\n"],
  ["a spinner", "wait |\rwait /\rwait -\rwait ok\r\n", "wait ok\n"],
  ["stages", "Erase 1%\rErase 99%\rWrite 1%\rWrite 50%\rFailed\r\n", "Erase 99%\nWrite 50%\nFailed\n"],
  ["a display that is still going", "go\r\nWriting 10%\rWriting 55%", "go\nWriting 55%"],
  ["cursor-up", "go\r\nstep 1\r\n\x1b[Astep 2\r\n\x1b[1Fstep 3\r\nend\r\n", "go\nstep 3\nend\n"],
  ["an erased row", "go\r\nfetching\r\n\x1b[1A\x1b[2Kdone\r\n", "go\ndone\n"],
  ["a block with no last line ending", "a 1\r\nb 1\r\x1b[Aa 2\r\nb 2\r\x1b[Aa 3\r\nb 3", "a 3\nb 3"],
  ["a CR after the cursor-up", "kept\r\na 1\r\nb 1\x1b[A\r\x1b[Ja 2\r\nb 2\r\n", "kept\na 2\nb 2\n"],
  ["rows erased one by one", "a\r\nb\r\n\x1b[A\x1b[2K\x1b[A\x1b[2Kc\r\nd\r\ne\r\n", "c\nd\ne\n"],
  ["a device that ends lines with CR", "hum 45%\rhum 46%\rOK\rOK\r", "hum 45%\nhum 46%\nOK\nOK\n"],
  ["such a device's reboot", "h=45%\rh=46%\rh=44%\rboot\r\n", "h=45%\nh=46%\nh=44%\nboot\n"],
  ["a modem's echo", "AT+CSQ\r+CSQ: 9,0\r\n", "AT+CSQ\n+CSQ: 9,0\n"],
  ["another line over a row that was not erased", "kept\r\n\x1b[Anew\r\n", "kept\nnew\n"],
  ["an editor that goes up within its line", `kept\r\n${LONG}\r\x1b[K\x1b[A\r\x1b[K${LONG}\r\n`, `kept\n${LONG}\n`],
])("%s", (_, output, shown) => {
  for (const pieces of [[output], [...output]]) {
    const lines = new FinalLines(80);
    for (const [at, piece] of pieces.entries()) {
      lines.view.push(Buffer.from(piece), at);
      lines.pieces();
    }
    expect(lines.text).toBe(shown);
  }
});

test("where bytes are cut changes nothing, and what follows a redraw is kept", () => {
  const parts = fc.constantFrom(
    "\r",
    "\r\n",
    "\n",
    "\x1b[A",
    "\x1b[2A",
    "\x1b[B",
    "\x1b[K",
    "\x1b[2D",
    "a 1%",
    "a 7%",
    "b",
  );
  fc.assert(
    fc.property(fc.array(parts, { maxLength: 30, size: "max" }), (junk) => {
      const output = Buffer.from(`${junk.join("")}\r\nend\r\n`);
      const [whole, cut] = [new FinalLines(80), new FinalLines(80)];
      whole.view.push(output, 0);
      for (let at = 0; at < output.length; at++) cut.view.push(output.subarray(at, at + 1), at);
      expect(cut.text).toBe(whole.text);
      expect(whole.text).toMatch(/end\n$/);
    }),
    { numRuns: 2000 },
  );
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { PendingLine } from "../../../src/connection/pending-line.ts";

const entered = (keys: string): string => new PendingLine().edit(Buffer.from(keys), "\n");

test.each([
  ["SP 2\x1b[D1\r", "SP 12\n"],
  ["P\x1bOHS\x1bOF 1\r\n", "SP 1\n"],
  ["set a b\x17c\r", "set a c\n"],
  ["set a b\x1b[1;5D\x1b[1;5D\x0bz\r", "set z\n"],
  ["one two\x01\x1bd\x1b[3~\x1bf!\r", "two!\n"],
  ["\x1b[200~A\rB\x1b[201~\r", "A\nB\n"],
  ["\x1b[D\x1b[3~\x7f\x15\x1b[I\x1b[<0;3;4M", ""],
  ["ERASE\x03\r", "\x03\n"],
  ["a\x04\x7f\x04", "\x04"],
  ["a\x1b[A\t\x1b", "\x1b[A\t\x1b"],
])("%j gives the guard %j", (keys, expected) => expect(entered(keys)).toBe(expected));

test("the line that is entered is the one that was shown, and has no editing key in it", () => {
  const [LEFT, RIGHT, HOME, DELETE, BACKSPACE] = ["\x1b[D", "\x1b[C", "\x1b[H", "\x1b[3~", "\x7f"];
  const key = fc.constantFrom("a", " ", "é", "🔥", LEFT, RIGHT, HOME, DELETE, BACKSPACE);
  fc.assert(
    fc.property(fc.array(key, { size: "medium" }), (keys) => {
      const line = new PendingLine();
      const [left, right]: string[][] = [[], []];
      for (const each of keys) {
        if (each === LEFT) right.unshift(...left.splice(-1));
        else if (each === RIGHT) left.push(...right.splice(0, 1));
        else if (each === HOME) right.unshift(...left.splice(0));
        else if (each === DELETE) right.shift();
        else if (each === BACKSPACE) left.pop();
        else left.push(each);
        // A character may arrive a byte at a time.
        const bytes = Buffer.from(each);
        for (const piece of each[0] === "\x1b" ? [bytes] : Array.from(bytes, (byte) => Buffer.of(byte)))
          expect(line.edit(piece, "\n")).toBe("");
      }
      expect(line.text).toEqual({ left: left.join(""), right: right.join("") });
      expect(line.edit(Buffer.from("\r"), "\n")).toBe(`${[...left, ...right].join("")}\n`);
    }),
  );
});

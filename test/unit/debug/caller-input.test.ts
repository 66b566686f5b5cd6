import fc from "fast-check";
import { expect, test } from "vitest";
import { checkCommand, irreversibleEffects, targetOf, whyNotReadOnly } from "../../../src/debug/caller-input.ts";

const operand = fc.constantFrom("a", "p->x", "t[1]", "$r0", "'='", '"a=b++"', "'\\''", "(1)");
const gap = fc.constantFrom("", " ", "\t");
const joined = (...operators: string[]) =>
  fc.tuple(operand, gap, fc.constantFrom(...operators), gap, operand).map((parts) => parts.join(""));

test("a comparison may be printed, and no spelling of an assignment", () => {
  fc.assert(fc.property(joined("==", "!=", "<=", ">=", "<<", "+", "&&"), (text) => !whyNotReadOnly(text)));
  const writes = joined("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++,", "--,");
  fc.assert(fc.property(writes, (text) => whyNotReadOnly(text) !== undefined));
});

test("an assignment's target ends at its own operator", () => {
  expect(["t['='] = 1", "a <<= 2", "t[a == 1]=b"].map(targetOf)).toEqual(["t['=']", "a", "t[a == 1]"]);
});

test("with a guard, only commands that stay on the chip pass", () => {
  for (const line of ["x/4xw 0", " info registers", "frame 2", "set var a = 1", "monitor mdw 0x20000000 4"])
    expect(() => checkCommand(line, true), line).not.toThrow();
  const reachHost = ["she ls", "| p 1 | cat", "source x", "thread apply all shell ls", "with language c -- shell ls"];
  const viaServer = ["monitor exec ls", "monitor mdw [exec ls]", "monitor reg; exec ls", "monitor dump_image x 0 4"];
  for (const line of [...reachHost, ...viaServer, 'eval "shell ls"', "set cwd /", "set var $_siginfo = 1"])
    expect(() => checkCommand(line, true), line).toThrow("is refused");
});

test("locking a chip is recognised in commands and assignments, and reading its option bytes is not", () => {
  for (const line of [
    "mon stm32f1x lock 0",
    "monitor mww 0x10001208 0",
    "set {int}0x10001208 = 0",
    "!nrfjprog --rbp ALL",
  ])
    expect(irreversibleEffects([], [line]), line).toHaveLength(1);
  expect(irreversibleEffects(["a = *(int *) 0x1ffff800"], ["x 0x1ffff800", "monitor mdw 0x1ffff800"])).toEqual([]);
});

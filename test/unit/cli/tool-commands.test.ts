import { Command } from "commander";
import fc from "fast-check";
import { expect, test } from "vitest";
import { exitCodeOf } from "../../../src/cli/exit-codes.ts";
import { flagsOf, withCommandFlags } from "../../../src/cli/flags.ts";
import { escapeKey, keyModeFilter, withoutReports } from "../../../src/cli/keys.ts";
import { printable } from "../../../src/cli/output.ts";
import { withToolOptions } from "../../../src/cli/tools/options.ts";
import { readArguments } from "../../../src/tools/arguments.ts";
import { GUARDED_TOOLS } from "../../../src/tools/table.ts";

function parse(name, ...words) {
  const tool = GUARDED_TOOLS.find((each) => each.name === name);
  const command = new Command(name).exitOverride().configureOutput({ writeErr: () => {} });
  const given = withToolOptions(command, tool);
  withCommandFlags(command).parse(words, { from: "user" });
  return { args: readArguments(tool.input, given(), name), flags: flagsOf(command) };
}

test.each([
  [["send", "--enter", "hi"], { data: "hi", enter: true }],
  [["send", "--data", "--json", "--enter=false"], { data: "--json", enter: false }],
  [["send", "--data", "", "-c", "x", "--timeout_ms=5"], { data: "", connection: "x", timeout_ms: 5 }],
  [["send", "--until", "a,b", "--until", "[1]"], { until: ["a,b", "[1]"] }],
  [["send", "--keys", '["up","enter"]'], { keys: ["up", "enter"] }],
  [["control", "board", "--dtr", "FALSE", "--no-rts"], { connection: "board", dtr: false, rts: false }],
  [["spawn", "gdb -q", "--env", "A=b=c", "--env", "D="], { command: "gdb -q", env: { A: "b=c", D: "" } }],
  [["spawn", "sh", "--env", '{"A":"x=y"}'], { env: { A: "x=y" } }],
  [
    ["modbus", "--unit=1", "--function=16", "--address=0x10", "--values=1,2", "--values", "3"],
    { address: 16, values: ["1", "2", "3"] },
  ],
])("%j", ([name, ...words], args) => {
  expect(parse(name, ...words).args).toMatchObject(args);
});

test.each([
  [["exec", "ls", "/"], /Quote a value that has spaces/],
  [["exec", "ls", "--command", "pwd"], /belongs to no flag/],
  [["send", "a", "--enter", "b"], /belongs to no flag/],
  [["open", "--baud", "1", "--baud", "2"], /twice/],
  [["read", "--untill", "x"], /Did you mean --until/],
])("%j is refused", ([name, ...words], message) => {
  expect(() => parse(name, ...words)).toThrow(message);
});

test("a tool's project is not the bench's", () => {
  expect(parse("build", "--project", "app").flags.project).toBeUndefined();
  expect(parse("build", "-C", "top", "--project", "app")).toMatchObject({
    args: { project: "app" },
    flags: { project: "top" },
  });
});

test("no tool's argument has the name of a common flag", () => {
  for (const tool of GUARDED_TOOLS) {
    const command = new Command(tool.name);
    withToolOptions(command, tool);
    expect(() => withCommandFlags(command.option("--json"))).not.toThrow();
  }
});

test("any text reaches the tool as it was typed", () => {
  fc.assert(fc.property(fc.string({ unit: "binary" }), (data) => parse("send", "--data", data).args.data === data));
});

test.each([
  ["read", { timeout_ms: "5" }, { stop: "timeout" }, 0],
  ["read", { fail_on: "x" }, { stop: "timeout" }, 0],
  ["read", { idle_ms: "5" }, { stop: "timeout" }, 3],
  ["read", { until: "x" }, { stop: "exit", exit_code: 0 }, 3],
  ["exec", { timeout_ms: "5" }, { stop: "timeout" }, 3],
  ["exec", {}, { stop: "input" }, 3],
  ["exec", {}, { stop: "prompt", exit_code: 2 }, 1],
  ["close", {}, { state: "closed", exit_code: 129 }, 0],
  ["flash", {}, { ok: true, stop: "crash" }, 1],
  ["log", { grep: "x" }, { matches: 0 }, 1],
  ["test", { good: "v1" }, { ok: false, first_bad: {}, restored: true }, 0],
  ["test", { good: "v1" }, { ok: false, first_bad: {}, restored: false }, 1],
  ["test", { good: "v1" }, { ok: false, suspects: [], restored: true }, 1],
  ["send", {}, { dry_run: true }, 4],
])("%s with %j that gives %j exits with %i", (tool, args, result, code) => {
  expect(exitCodeOf(tool, args, result)).toBe(code);
});

test("a terminal's reports are not typing, and its keys are", () => {
  expect(withoutReports("a\x1b[24;80R\x1b[?1;2c\x1b[0nb\x1b]11;rgb:0/0/0\x1b\\\x1b[8;24;80t")).toBe("ab");
  const keys = "\x1b\x1b[A\x1bOP\x1b[15~\x1b[1;5C\x1b[200~12;3R\x1b[201~";
  expect(withoutReports(keys)).toBe(keys);
});

test("the escape key is a control key that typing does not need", () => {
  expect(["ctrl-]", "^T"].map(escapeKey)).toEqual(["\x1d", "\x14"]);
  for (const key of ["q", "esc", "ctrl-m", "f1"]) expect(() => escapeKey(key)).toThrow(/--escape/);
});

test("a device's text cannot drive the terminal", () => {
  expect(printable("é\t\x1b[2J\x9b\r\n")).toBe("é\t\\x1b[2J\\x9b\\x0d\n");
});

test("no keyboard mode that would disguise the escape key reaches a person's terminal, wherever output is cut", () => {
  const output = Buffer.from("é\x1b[>4;2m\x1b[1mbold\x1b[>1u\x1b[u\x1b[<u.");
  for (let cut = 0; cut <= output.length; cut++) {
    const shown = [output.subarray(0, cut), output.subarray(cut)].map(keyModeFilter());
    expect(Buffer.concat(shown).toString()).toBe("é\x1b[1mbold\x1b[u.");
  }
});

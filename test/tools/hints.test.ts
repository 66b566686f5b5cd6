import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { EXAMPLE_LINES, EXAMPLE_TABLES } from "../../src/base/config-examples.ts";
import { readConfig } from "../../src/bench/config.ts";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { folderWith } from "../support/stand-ins.ts";

const SRC = fileURLToPath(new URL("../../src", import.meta.url));
const sourceLines = readdirSync(SRC, { recursive: true })
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) => readFileSync(join(SRC, file), "utf8").split("\n"))
  .filter((line) => !/^\s*(?:\/\*|\*|\/\/)/.test(line));

const projectWith = (toml) => folderWith({ "benchwire.toml": toml });
const configOf = (toml) => readConfig(join(projectWith(toml), "benchwire.toml"));

/** The configuration that a hint asks for: the table that ends it, or its first line for a table. */
function linesIn(hint) {
  const [, line, table] = /`?(\w+ = (?:\[.*?\]|"[^"]*"|\d+))`? under \[(\w+)\]/.exec(hint) ?? [];
  return /^\[.*/ms.exec(hint)?.[0] ?? (line && `[${table}]\n${line}`);
}

test("every table and line that a hint gives is valid configuration", () => {
  for (const [table, lines] of Object.entries(EXAMPLE_TABLES)) expect(Object.keys(configOf(lines))).toEqual([table]);
  const inPlace = sourceLines.filter((line) => / = (?:\[.*\]|".*") under \[/.test(line));
  expect(inPlace.length).toBeGreaterThan(0);
  for (const hint of [...Object.values(EXAMPLE_LINES), ...inPlace]) {
    // A chip is asked for only where [probe] names a server that takes one.
    const lines = linesIn(hint).replace(/^chip/m, 'server = "jlink"\nchip');
    expect(Object.keys(configOf(lines)), hint).toHaveLength(1);
  }
});

test("no hint asks for a setting without giving its line", () => {
  const bare = /\b(?:set|add|give|raise|as) \\?`\w+\\?`[^.`]* (?:under|in) \[\w+\]/i;
  expect(sourceLines.filter((line) => bare.test(line))).toEqual([]);
});

test.for([
  ["build", {}, "firmware"],
  ["open", { port: "probe://" }, "probe"],
  ["debug", {}, "probe"],
  ["debug", { dump: true }, "crash"],
  ["reset", { mode: "power" }, "power"],
])("%s %j ends its hint with a [%s] to add", async ([tool, args, table]) => {
  const { call, refused } = await startServer();
  await call("open", { port: startDevice().path, name: "rev.b" });
  expect(Object.keys(configOf(linesIn((await refused(tool, args)).hint)))).toEqual([table]);
});

test("debug on the virtual board does not ask for a probe's table, which could not help", async () => {
  const { call, refused } = await startServer();
  await call("open", { port: "sim://uno" });
  const { message, hint } = await refused("debug");
  expect([message, linesIn(hint)]).toEqual(["sim://uno has no debugger.", undefined]);
});

test("a refused spawn gives the line that would allow it", async () => {
  const project = projectWith('[[guard]]\nport = "sim://uno"\n[spawn]\nallow = ["ssh pi"]');
  const { hint } = await (await startServer({ project })).refused("spawn", { command: "python3 -i" });
  expect(configOf(linesIn(hint)).spawn.allow).toEqual(["ssh pi", "python3 -i"]);
});

test("a mistake in a table is answered with a valid one", () => {
  const hint = expect.stringContaining(EXAMPLE_TABLES.crash);
  expect(() => configOf('[crash]\npattern = "x"')).toThrow(expect.objectContaining({ hint }));
  expect(() => configOf("[board]")).toThrow(
    expect.objectContaining({ hint: expect.stringContaining("firmware, probe") }),
  );
});

test("a wrong argument's error gives the right name or form", async () => {
  const { refused } = await startServer();
  for (const [tool, args, expected] of [
    ["send", { text: "a" }, 'Did you mean "data"?'],
    ["log", { pattern: "a" }, 'Did you mean "grep"?'],
    ["reset", { port: "COM3" }, 'Did you mean "connection"?'],
    ["modbus", { slave: 1 }, 'Did you mean "unit"?'],
    ["checksum", { path: "a" }, 'Did you mean "file"?'],
    ["log", { colour: true }, 'no argument "colour". It takes: connection,'],
    ["read", { timeout_ms: "5s" }, "a whole number of milliseconds, such as 5000"],
    ["read", { until: [{}] }, "a list, each item a string"],
    ["control", { pins: [2] }, '{"2":0,"A0":2.5}'],
    ["transfer", { path: "a" }, "Give direction as one of send, receive."],
    ["exec", { connection: "sim://uno" }, "the name that `open` returns"],
  ]) {
    const { message, hint } = await refused(tool, args);
    expect(`${message} ${hint}`).toContain(expected);
  }
});

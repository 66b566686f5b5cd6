import fc from "fast-check";
import { expect, test } from "vitest";
import { miString, parseMiLine } from "../../../src/board/gdb/mi.ts";
import { withoutGreeting } from "../../../src/board/probe/jlink.ts";

test.each([
  ["12^done", { type: "result", token: 12, name: "done", values: {} }],
  [
    String.raw`3^error,msg="No symbol \"caf\303\251\" in context.\n"`,
    { type: "result", token: 3, name: "error", values: { msg: 'No symbol "café" in context.\n' } },
  ],
  [
    '^done,stack=[frame={level="0",args=[]},frame={level="1",args=[{name="n",value="{a = 1}"}]}]',
    {
      type: "result",
      name: "done",
      values: {
        stack: [
          { level: "0", args: [] },
          { level: "1", args: [{ name: "n", value: "{a = 1}" }] },
        ],
      },
    },
  ],
  ['*stopped,thread-id="1",frame={}', { type: "exec", name: "stopped", values: { "thread-id": "1", frame: {} } }],
  ['4+download,{section=".text"}', { type: "status", token: 4, name: "download", values: { section: ".text" } }],
  [
    '=breakpoint-modified,bkpt={script={"silent","bt"}}',
    { type: "notify", name: "breakpoint-modified", values: { bkpt: { script: ["silent", "bt"] } } },
  ],
  [String.raw`@"\e[1m\t\\n\r"`, { type: "target", text: "\x1b[1m\t\\n\r" }],
  ['~"caf\xc3\xa9"', { type: "console", text: "café" }],
  ["(gdb) ", { type: "other", text: "(gdb) " }],
  ['^done,a="cut', { type: "other", text: '^done,a="cut' }],
])("parses %s", (line, record) => {
  expect(parseMiLine(line)).toEqual(record);
});

const text = fc.string({
  unit: fc.oneof(fc.constantFrom(...'"\\\n\r\0,={}[]017'), fc.string({ unit: "binary", maxLength: 1 })),
});
const name = fc.oneof(fc.stringMatching(/^[a-z][\w-]{0,8}$/), fc.constantFrom("__proto__", "constructor"));
const { tuple } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 4 }, text, fc.array(tie("value"), { maxLength: 3 }), tie("tuple")),
  tuple: fc.dictionary(name, tie("value"), { maxKeys: 3 }),
}));
const fields = (values) => Object.entries(values).map(([key, value]) => `${key}=${printed(value)}`);
const printed = (value) =>
  typeof value === "string" ? miString(value) : Array.isArray(value) ? `[${value.map(printed)}]` : `{${fields(value)}}`;
const lineOf = (values) => ["7^done", ...fields(values)].join();

test("any values survive printing and parsing", () => {
  fc.assert(
    fc.property(tuple, (values) => {
      expect(lineOf(values)).toMatch(/^[ -~]*$/);
      expect(JSON.stringify(parseMiLine(lineOf(values)).values)).toBe(JSON.stringify(values));
    }),
  );
});

test("a string's text is never taken for a record, and a line cut inside a value is none", () => {
  fc.assert(
    fc.property(tuple, fc.nat(), (values, cut) => {
      const inner = lineOf(values);
      expect(parseMiLine(`@${miString(inner)}`)).toEqual({ type: "target", text: inner });
      const value = printed(values);
      expect(parseMiLine(`^done,a=${value.slice(0, cut % value.length)}`).type).toBe("other");
    }),
  );
});

test("deep nesting and long strings do not overflow the stack", () => {
  expect(parseMiLine(`^done,a=${"[".repeat(100_000)}`).type).toBe("other");
  expect(parseMiLine(`~"${"a\\n".repeat(200_000)}"`).text).toBe("a\n".repeat(200_000));
});

test("J-Link's RTT greeting is dropped and nothing else, however it is chunked", () => {
  const greeting = "SEGGER J-Link V7.58e - Real time terminal output\r\nJ-Link OB, SN=1\r\nProcess: JLinkExe\r\n";
  const output = `SEGGER RTT demo\nProcess: idle\n${greeting}`;
  fc.assert(
    fc.property(fc.boolean(), fc.integer({ min: 1, max: 200 }), (greets, size) => {
      let delivered = "";
      const take = withoutGreeting((bytes) => {
        delivered += bytes;
      });
      const bytes = Buffer.from((greets ? greeting : "") + output);
      for (let at = 0; at < bytes.length; at += size) take(bytes.subarray(at, at + size));
      expect(delivered).toBe(output);
    }),
  );
});

import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "@modelcontextprotocol/server/validators/ajv";
import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { blankRows, page, table } from "../../scripts/reference/markdown.mjs";
import { meaningOf } from "../../scripts/source.mjs";
import { readConfig } from "../../src/bench/config.ts";
import { tempDir } from "../support/scratch.ts";

const FILES = [
  "tools.md",
  "library.md",
  "commands.md",
  "configuration.md",
  "errors.md",
  "limits.md",
  "benchwire.schema.json",
];

test("the reference is what `npm run docs` makes, and nothing in it lacks a meaning", { timeout: 300_000 }, () => {
  const made = tempDir();
  const { status, stderr } = spawnSync(process.execPath, ["scripts/docs.mjs", made], { encoding: "utf8" });
  expect(status, stderr).toBe(0);
  for (const name of FILES) {
    const committed = readFileSync(join("docs/reference", name), "utf8");
    expect.soft(committed, `Run \`npm run docs\` for ${name}`).toBe(readFileSync(join(made, name), "utf8"));
  }
});

test("the comment of a section or a shared type keeps its paragraphs", () => {
  expect(readFileSync("docs/reference/configuration.md", "utf8")).toContain("\n\nA line is refused if");
  expect(readFileSync("docs/reference/tools.md", "utf8")).toContain("\n\nA build that burns eFuses");
});

test("a default alone counts as blank, and otherwise comes last", () => {
  const rows = [
    ["baud", meaningOf("Default 115200")],
    ["match", meaningOf("Default literal. regex sees one line", "`hex` matches bytes.")],
  ];
  expect(rows[1][1]).toBe("regex sees one line. `hex` matches bytes. Default literal.");
  expect(blankRows(page("Tools", "## open", table(["Argument", "Meaning"], rows)))).toEqual(["open: | baud |  |"]);
});

describe("benchwire.schema.json", () => {
  const validate = new Ajv().compile(JSON.parse(readFileSync("docs/reference/benchwire.schema.json", "utf8")));

  /** Whether the schema and the server each accept a file. */
  function verdicts(text: string) {
    const path = join(tempDir(), "benchwire.toml");
    writeFileSync(path, text);
    const schema = validate(parse(text));
    try {
      return { schema, server: Boolean(readConfig(path)) };
    } catch {
      return { schema, server: false };
    }
  }

  test("accepts the files of the examples and fixtures", () => {
    const paths = execFileSync("git", ["ls-files", "*/benchwire.toml"], { encoding: "utf8" }).trim().split("\n");
    expect(paths).toContain("examples/fan-controller/benchwire.toml");
    for (const path of paths)
      expect(verdicts(readFileSync(path, "utf8")), path).toEqual({ schema: true, server: true });
  });

  test.each([
    '[firmware]\nbuild = "make -j4"\nflash = ["avrdude", "-P", "{port}"]',
    '[probe]\nconfig = "board/st_nucleo_f4.cfg"\ncommands = ["adapter speed 2000"]',
    '[probe]\nserver = "st-util -p {gdb_port}"',
    '[[probe]]\nport = "COM3"\nserver = "jlink"\nchip = "nRF52840_xxAA"\n[[probe]]\nport = "COM4"',
    '[qemu]\nargs = "-semihosting"\n[power]\nrouter = ["uhubctl", "-a", "cycle"]',
    '[[guard]]\nport = "COM3"\n[[guard]]\nport = ["/dev/ttyACM*"]\nkeep_alive = { line = "PING" }',
    '[[guard]]\nvid = "303a"\npid = [0x1001, "0x0002"]\n[guard.setpoints.SP]\nmin = 18\nmax = 30.5',
    '[protocols.meter]\ntype = "start_end"\nstart = "<"\nend = ">"\nchecksum = "xor"\nparser = "json_lines"',
    '[protocols.meter]\ntype = "cobs"\nchecksum = { algorithm = "crc32", skip = 1 }',
  ])("accepts what the server does: %j", (text) => {
    expect(verdicts(text)).toEqual({ schema: true, server: true });
  });

  test.each([
    '[firmwear]\nbuild = "make"',
    '[firmware]\nbiuld = "make"',
    '[firmware]\nbaud = "fast"',
    '[probe]\nconfg = "a.cfg"',
    '[[probe]]\nconfg = "a.cfg"',
    '[guard]\nport = "COM3"',
    '[[guard]]\nport = "COM3"\npermit = ["flahs"]',
    '[[guard]]\nvid = "arduino"',
    '[[guard]]\nport = "COM3"\n[guard.setpoints.SP]\nmin = 18',
    '[protocols.meter]\ntype = "cobs"\nchecksum = { algoritm = "xor" }',
    '[protocols.meter]\ntype = "line"\nparser = "jsn"',
  ])("rejects what the server does: %j", (text) => {
    expect(verdicts(text)).toEqual({ schema: false, server: false });
  });
});

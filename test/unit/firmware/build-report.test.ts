import { realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { BuildReport } from "../../../src/firmware/build-report.ts";
import { ToolLines } from "../../../src/firmware/tool-lines.ts";
import { skipOnWindows } from "../../support/platform.ts";
import { tempDir } from "../../support/scratch.ts";
import { folderWith } from "../../support/stand-ins.ts";

const project = folderWith({ "main/app.c": "", "main/app.h": "", "build/gen.c": "" });

function reportOf(chunks, directory = project) {
  const report = new BuildReport(directory);
  const lines = new ToolLines(report.newReader(join(directory, "build")), { keepBlank: true });
  for (const chunk of [chunks].flat()) lines.push(Buffer.from(chunk));
  lines.end();
  return report.finish();
}

const error = (message, file?, line?, column?) => ({ file, line, column, severity: "error", message });
const warning = (...parts) => ({ ...error(...parts), severity: "warning" });

describe("diagnostics", () => {
  test.each([
    ["a.c:3:1: error: x", error("x", "a.c", 3, 1)],
    ["a.c:1:10: fatal error: no.h: No such file or directory", error("no.h: No such file or directory", "a.c", 1, 10)],
    ["C:\\My Work\\a.cpp:9:2: warning: unused [-Wunused]", warning("unused [-Wunused]", "C:\\My Work\\a.cpp", 9, 2)],
    ["start.S:7: Error: unknown opcode `foo'", error("unknown opcode `foo'", "start.S", 7)],
    ["/x/ld: a.c:4:(.text+0x5): undefined reference to `f'", error("undefined reference to `f'", "a.c", 4)],
    ["a.c:(.text.main+0x5): undefined reference to `n::f()'", error("undefined reference to `n::f()'")],
    ["/x/riscv32-esp-elf/bin/ld: region `iram0' overflowed by 8 bytes", error("region `iram0' overflowed by 8 bytes")],
    ["C:/t/bin/ld.exe: warning: a.elf has RWX permissions", warning("a.elf has RWX permissions")],
    [
      "ld.lld: error: undefined symbol: f\n>>> referenced by a.c:3",
      error("undefined symbol: f >>> referenced by a.c:3"),
    ],
    ["ninja: error: 'a.c', needed by 'a.o', missing", error("'a.c', needed by 'a.o', missing")],
    ["Makefile:2: *** missing separator.  Stop.", error("missing separator.  Stop.", "Makefile", 2)],
    [
      "CMake Error at main/CMakeLists.txt:4 (add_library):\n  Cannot find source file:\n\n    b.c\nCall Stack (most recent call first):\n  x.cmake:1 (y)",
      { ...error("Cannot find source file: b.c", "main/CMakeLists.txt", 4), used_at: "x.cmake:1" },
    ],
    ["CMake Error: The source directory does not exist.", error("The source directory does not exist.")],
    ["CMake Warning (dev) in CMakeLists.txt:\n  No project() here.", warning("No project() here.", "CMakeLists.txt")],
    ["CMake Error at C:/p/CMakeLists.txt:2:\n  Parse error.", error("Parse error.", "C:/p/CMakeLists.txt", 2)],
    [
      "devicetree error: app.overlay:5 (column 9): parse error: expected ';'",
      error("parse error: expected ';'", "app.overlay", 5, 9),
    ],
    ["devicetree error: /soc/i2c@0: undefined node label 'x'", error("/soc/i2c@0: undefined node label 'x'")],
    ["Error: app.dts:3.1-2 syntax error", error("syntax error", "app.dts", 3, 1)],
    ["z.dts:8.20-12.5: Warning (simple_bus_reg): bad", warning("(simple_bus_reg): bad", "z.dts", 8, 20)],
    [
      "prj.conf:2: warning: attempt to assign the value 'y' to the undefined symbol X",
      warning("attempt to assign the value 'y' to the undefined symbol X", "prj.conf", 2),
    ],
    [
      "error: X (defined at drivers/Kconfig:12) is assigned in a configuration file",
      error("X (defined at drivers/Kconfig:12) is assigned in a configuration file", "drivers/Kconfig", 12),
    ],
    [
      "kconfiglib.KconfigError: main/Kconfig.projbuild:4: couldn't parse 'confg X': syntax error",
      error("couldn't parse 'confg X': syntax error", "main/Kconfig.projbuild", 4),
    ],
    [
      "Error: app partition is too small for binary a.bin size 0x110000:\n  - Part 'factory' (overflow 0x10000)",
      error("app partition is too small for binary a.bin size 0x110000: - Part 'factory' (overflow 0x10000)"),
    ],
    [
      "Error: The program size (40000 bytes) is greater than maximum allowed (32256 bytes)",
      error("The program size (40000 bytes) is greater than maximum allowed (32256 bytes)"),
    ],
    [
      "Error during build: text section exceeds available space in board",
      error("text section exceeds available space in board"),
    ],
  ])("%s", (output, expected) => {
    expect(reportOf(output).diagnostics).toEqual([expected]);
  });

  test.each([
    "a.c:3:1: note: an error was here",
    '    3 | puts("b.c:1:1: error: x");',
    "/usr/bin/ld: a.o: in function `main':",
    "/usr/bin/ld: NOTE: This behaviour is deprecated",
    "/usr/bin/ld: skipping incompatible libc.a when searching for -lc",
    "collect2: error: ld returned 1 exit status",
    "make: *** [Makefile:2: all] Error 1",
    "[12/90] Building C object error.c.obj",
    "-- Found GnuLd: /sdk/bin/ld.bfd (found version 2.38)",
    "gcc -Werror -o ld a.c",
    "a.c:3: warning_count: 0",
    "12 |     ld: Output<PA5>,",
    'warning: `app` (bin "app") generated 3 warnings',
  ])("is not one: %s", (line) => {
    expect(reportOf(line).diagnostics).toEqual([]);
  });

  test("paths can be opened from the project, and one header reached two ways counts once", () => {
    skipOnWindows("symbolic links");
    const link = join(tempDir(), "link");
    symlinkSync(project, link, "junction");
    const outside = folderWith({ "sdk.h": "" });
    const files = [
      "../main/app.h",
      join(realpathSync(project), "main/app.h"),
      "gen.c",
      "main/app.c",
      join(outside, "sdk.h"),
    ];
    const { diagnostics } = reportOf(
      files.map((file) => `${file}:1:1: error: x\n`),
      link,
    );
    expect(diagnostics.map(({ file }) => file)).toEqual([
      join("main", "app.h"),
      join("build", "gen.c"),
      join("main", "app.c"),
      join(outside, "sdk.h"),
    ]);
  });

  test("an error after thousands of warnings comes first, and the rest are counted", () => {
    const warnings = Array.from({ length: 3000 }, (_, n) => `a.c:${n + 1}:1: warning: w\n`).join("");
    const report = reportOf([warnings, warnings, `b.c:1:1: error: ${"e".repeat(100_000)}\n`]);
    expect(report.diagnostics).toHaveLength(20);
    expect(report.diagnostics[0]).toEqual(error(`${"e".repeat(399)}…`, "b.c", 1, 1));
    expect(report.diagnostics_omitted).toBe(2981);
  });

  test("warnings that the reply has no room for count once for each file, however its path is spelled", () => {
    const directory = folderWith({ "a/x.c": "", "b/x.c": "", "c/x.c": "" });
    const filling = Array.from({ length: 20 }, (_, n) => `a/x.c:${n + 1}:1: warning: w\n`);
    const omitted = (...lines) => reportOf([...filling, lines.join("\n")], directory).diagnostics_omitted;
    const at = (file) => `${file}:99:1: warning: w`;
    const entering = (folder) => `make: Entering directory '${join(directory, folder)}'`;
    expect(omitted("./a/x.c:1:1: warning: w")).toBeUndefined();
    expect(omitted(at("a/x.c"), at("../a/x.c"), at(join(directory, "a", "x.c")))).toBe(1);
    expect(omitted(at("a/x.c"), at("b/x.c"), at("a/x.c"))).toBe(2);
    expect(omitted(entering("b"), at("x.c"), entering("c"), at("x.c"))).toBe(2);
  });

  test("chunking, colours and line ends change nothing", () => {
    const lines = [
      "é.c:3:1: error: ‘x’ undeclared",
      "CMake Warning at a.txt:1 (f):",
      "  first",
      "",
      "  second",
      "done",
    ];
    const plain = reportOf(lines.join("\n"));
    expect(plain.diagnostics).toHaveLength(2);
    fc.assert(
      fc.property(fc.constantFrom("\n", "\r\n", "\r\r\n"), fc.array(fc.nat(200)), (end, cuts) => {
        const bytes = Buffer.from(lines.map((line) => `\x1b[01;31m\x1b[K${line}\x1b[m`).join(end));
        const edges = [0, ...cuts.sort((a, b) => a - b)];
        expect(reportOf(edges.map((from, n) => bytes.subarray(from, edges[n + 1])))).toEqual(plain);
      }),
    );
  });
});

test.each([
  [
    "a.bin binary size 0x2c6f0 bytes. Smallest app partition is 0x100000 bytes. 0xd3910 bytes (83%) free.",
    "app",
    0x2c6f0,
    0x100000,
  ],
  ["Bootloader binary size 0x5000 bytes. 0x3000 bytes (38%) free.", "bootloader", 0x5000, 0x8000],
  ["RAM:   [=         ]   9.2% (used 188 bytes from 2048 bytes)", "ram", 188, 2048],
  ["Sketch uses 924 bytes (2%) of program storage space. Maximum is 32256 bytes.", "flash", 924, 32256],
  ["           FLASH:       24 KB         1 MB      2.34%", "flash", 24576, 1048576],
])("size in %s", (line, region, used_bytes, available_bytes) => {
  expect(reportOf(line).sizes).toEqual([{ region, used_bytes, available_bytes }]);
});

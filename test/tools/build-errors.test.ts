import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { folderWith, withFirmware } from "../support/stand-ins.ts";

/** Builds a project whose build prints `output`, with its own folder for each `$P`. */
async function build(output: string, files = {}, exitCode = 1) {
  const script = `process.stderr.write(fs.readFileSync("output", "utf8").replaceAll("$P", process.cwd())); process.exitCode = ${exitCode}`;
  const project = withFirmware({ build: [process.execPath, "-e", script] }, folderWith({ output, ...files }));
  return (await startServer({ project })).call("build");
}

const stack = (...frames) =>
  `Call Stack (most recent call first):\n${frames.map((frame) => `  ${frame}\n`).join("")}\n\n`;
const sdkFailed = (text) =>
  `CMake Error at /sdk/build.cmake:629 (message):\n  ${text}\n${stack("CMakeLists.txt:4 (project)")}`;
const error = (file, line, words) => ({
  file,
  ...(line && { line }),
  severity: "error",
  message: expect.stringContaining(words),
});

describe("the first error names the user's file, and is the only one", () => {
  const MANIFEST = { "main/idf_component.yml": 'dependencies:\n  idf:\n    versoin: ">=5"\n  espressif/leds: "^9"\n' };
  const TABLE = {
    sdkconfig: 'CONFIG_PARTITION_TABLE_CUSTOM_FILENAME="big.csv"\n',
    "big.csv": "# Name\nnvs,data\nstore,data\n",
  };

  test.each([
    [
      "a CMake function",
      `CMake Error at /sdk/component.cmake:491 (add_library):\n  Cannot find source file:\n\n    $P/main/b.c\n${stack("main/CMakeLists.txt:3 (register)")}` +
        `CMake Error at /sdk/component.cmake:491 (add_library):\n  No SOURCES given to target: main\n${stack("main/CMakeLists.txt:3 (register)")}`,
      { ...error("main/CMakeLists.txt", 3, "file: main/b.c"), origin: "/sdk/component.cmake:491" },
    ],
    [
      "a CMake within CMake",
      sdkFailed(
        "CMake Warning (dev) at x.cmake:8:\n\n    Harmless.\n\n  This warning is for project developers.\n\n  \n\n  CMake Error at\n  $P/main/CMakeLists.txt:1\n  (registr):\n\n" +
          '    Unknown CMake command "registr".\n\n  Call Stack (most recent call first):\n\n    /sdk/read.cmake:107 (include)\n\n  \n',
      ),
      { file: "main/CMakeLists.txt", line: 1, message: 'Unknown CMake command "registr".' },
    ],
    [
      "an unknown component",
      sdkFailed("Failed to resolve component 'nope' required by component 'pump': unknown\n  name."),
      error("components/pump/CMakeLists.txt", 2, "unknown name."),
      { "components/pump/CMakeLists.txt": "idf_component_register(SRCS nope_io.c\n  REQUIRES nope)\n" },
    ],
    [
      "Kconfig's syntax",
      `Traceback (most recent call last):\n  File "/sdk/core.py", line 3415, in _parse_error\n    raise KconfigError(\nkconfiglib.core.KconfigError: $P/main/Kconfig.projbuild:3: error: couldn't parse 'boool': syntax error\n${sdkFailed("Failed to run kconfgen")}`,
      error("main/Kconfig.projbuild", 3, "couldn't parse"),
    ],
    [
      "a misspelt option",
      `\nprj.conf:7: warning: attempt to assign the value 'y' to the undefined symbol PUMPS\n\nerror: Aborting due to Kconfig warnings\n\n${sdkFailed("command failed with return code: 1")}`,
      error("prj.conf", 7, "PUMPS"),
    ],
    [
      "an option without a prompt",
      `\nerror: HAS_PUMP (defined at drivers/Kconfig:9) is assigned in a configuration file, but is not\ndirectly user-configurable. See https://example.org/x\n\n${sdkFailed("command failed with return code: 1")}`,
      { file: "prj.conf", line: 2, message: expect.stringMatching(/not directly user-configurable\.$/) },
      { "prj.conf": "CONFIG_HAS_PUMP_B=y\r\nCONFIG_HAS_PUMP=y\r\n" },
    ],
    [
      "a devicetree label",
      `devicetree error: /aliases: undefined node label 'led9'\n${sdkFailed("gen_edt.py failed with return code: 1")}`,
      error("app.overlay", 2, "led9"),
      { "app.overlay": "/ { aliases {\n  led = &led9;\n}; };\n" },
    ],
    [
      "a manifest's field",
      `Invalid field "dependencies:idf": Unknown fields "versoin" under "dependencies"\n${sdkFailed("ERROR: Manifest is not valid")}`,
      error("main/idf_component.yml", 3, "versoin"),
      MANIFEST,
    ],
    [
      "a manifest's syntax",
      `Cannot parse the manifest file. Please check that\n\t$P/main/idf_component.yml\nis a valid YAML file\n\n${sdkFailed("ERROR: Manifest is not valid")}`,
      error("main/idf_component.yml", undefined, "YAML"),
    ],
    [
      "a manifest's dependency",
      sdkFailed(
        "ERROR: Because project depends on espressif/leds (^9) which doesn't match any\n  versions, version solving failed.",
      ),
      error("main/idf_component.yml", 4, "version solving"),
      MANIFEST,
    ],
    [
      "a partition's line",
      `gen_esp32part.InputError: Error at line 2: Value 'ap' is not valid.\n${sdkFailed("Failing the build (see errors on lines above)")}`,
      error("big.csv", 2, "'ap'"),
      TABLE,
    ],
    [
      "a partition's name",
      "Partition store invalid: Offset 0x9100 is not aligned to 0x1000\n",
      error("big.csv", 3, "aligned"),
      TABLE,
    ],
    [
      "clang's template",
      "In file included from a.cpp:1:\nIn file included from /sdk/a.h:4:\n/sdk/b.h:1:9: error: no member\n t.go();\n ^\n/sdk/b.h:2:5: note: in instantiation of function template specialization 'g<int>' requested here\na.cpp:7:3: note: in instantiation of function template specialization 'f<int>' requested here\n1 error generated.\n",
      { ...error("a.cpp", 7, "no member"), origin: "/sdk/b.h:1" },
    ],
    [
      "clang's includes, of one header from two files",
      ["a.c", "b.c"]
        .map(
          (file) =>
            `In file included from ${file}:2:\nIn file included from /sdk/a.h:4:\n/sdk/b.h:1:2: error: no board\n`,
        )
        .join(""),
      error("a.c", 2, "no board"),
    ],
    [
      "a generated header",
      "$P/build/generated.h:90:1: error: 'ord_7' undeclared\n$P/src/led.h:4:9: note: in expansion of macro 'GET'\n$P/src/main.c:8:3: note: in expansion of macro 'LED'\n",
      { ...error("src/led.h", 4, "ord_7"), origin: "build/generated.h:90", used_at: "src/main.c:8" },
    ],
    [
      "rustc",
      'error[E0308]: mismatched types\n --> src/main.rs:2:14\n  |\n2 | let a: u8 = "x";\n  |             ^^^ expected `u8`, found `&str`\n\nerror: could not compile `a` due to 1 previous error\n',
      error("src/main.rs", 2, "expected `u8`, found `&str`"),
    ],
    [
      "the linker under rustc",
      "error: linking with `rust-lld` failed: exit status: 1\n  |\n  = note: rust-lld: error: undefined symbol: nope\n          >>> referenced by main.rs:2 (src/main.rs:2)\n",
      error("src/main.rs", 2, "undefined symbol: nope"),
      { "src/main.rs": "" },
    ],
    [
      "cargo's build script",
      "error: failed to run custom build command for `a`\n\nCaused by:\n  process didn't exit successfully\n  --- stderr\n\n  thread 'main' panicked at build.rs:1:12:\n  no memory.x\n",
      error("build.rs", 1, "panicked: no memory.x"),
    ],
    [
      "a Python script",
      'Traceback (most recent call last):\n  File "$P/gen.py", line 4, in <module>\n    load()\n  File "/lib/json.py", line 9, in load\nValueError: no data\n',
      error("gen.py", 4, "no data"),
    ],
  ])("%s", async (_, output, expected, files = {}) => {
    const result = await build(output, files);
    expect(result.diagnostics).toMatchObject([expected]);
    expect(result).not.toHaveProperty("tail");
    expect(result).not.toHaveProperty("diagnostics_omitted");
  });
});

test("a wrapped Kconfig warning runs to the blank line, and stays a warning when Zephyr stops for another", async () => {
  const wrapped =
    "warning: PUMP (defined at drivers/Kconfig:9) was assigned the value 'y' but got the value 'n'. Check\r\nthese unsatisfied dependencies: PWM (=n).\r\n\r\nnext step\n";
  const { diagnostics } = await build(
    `${wrapped}prj.conf:7: warning: ignoring malformed line 'X'\nerror: Aborting due to Kconfig warnings\n`,
  );
  expect(diagnostics).toMatchObject([
    error("prj.conf", 7, "malformed"),
    { file: "drivers/Kconfig", line: 9, severity: "warning", message: expect.stringMatching(/PWM \(=n\)\.$/) },
  ]);
});

test("each ignored line of sdkconfig.defaults gets a warning", async () => {
  const defined = "(defined at $P/main/Kconfig.projbuild:6)";
  const output = [
    `warning: the value 'many' is invalid for COUNT ${defined}, which has type int -- assignment ignored`,
    "warning: unknown kconfig symbol 'NOPE' assigned to 'y' in $P/sdkconfig.defaults",
    `warning: user value 9999 on the int symbol RATE ${defined} ignored due to being outside the active range`,
    `/tmp/kconfgen_tmpab12:4: warning: 'maybe' is not a valid value for the bool symbol ON ${defined}. Assignment ignored.`,
    "/tmp/kconfgen_tmpab12:5: warning: ignoring malformed line 'RATE=3'",
  ];
  const files = {
    "sdkconfig.defaults": "CONFIG_COUNT=many\nCONFIG_NOPE=y\nCONFIG_RATE=9999\nCONFIG_ON=maybe\nRATE=3\n",
  };
  expect(await build(output.join("\n"), files, 0)).toMatchObject({
    ok: true,
    diagnostics: [1, 2, 3, 4, 5].map((line) => ({ file: "sdkconfig.defaults", line, severity: "warning" })),
  });
});

test("idf.py's advice is the hint", async () => {
  const advice =
    "Compilation failed because app.c includes nvs.h.\nTo fix this, add nvs_flash in $P/main/CMakeLists.txt.";
  const output = `main/app.c:1:10: fatal error: nvs.h: No such file\n\x1b[0;33m${advice}\x1b[0m\nHINT: One.\nTwo.\nninja failed with exit code 1\n`;
  expect((await build(output)).hint).toBe(
    "Compilation failed because app.c includes nvs.h. To fix this, add nvs_flash in main/CMakeLists.txt. One. Two.",
  );
});

test.each([
  ["/sdk/a.c:1:1: error: broken\n", "broken"],
  [sdkFailed("Failed to run kconfgen"), "kconfgen"],
  [sdkFailed("Toolchain too old"), "too old"],
  ["error[E0463]: can't find crate for `core`\n  |\n  = help: try `rustup target add x`\n", "rustup target add"],
])("an error that is not in the user's files comes with the tail: %s", async (output, words) => {
  expect(await build(`the reason\n${output}`)).toMatchObject({
    diagnostics: [{ message: expect.stringContaining(words) }],
    tail: expect.stringContaining("the reason"),
  });
});

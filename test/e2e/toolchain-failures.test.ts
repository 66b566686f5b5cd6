import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openProject } from "../../src/firmware/project.ts";
import {
  condaBin,
  freePort,
  linesShim,
  requireRig,
  startEsp,
  startPtyPort,
  startUno,
  tempDir,
} from "../support/rigs.ts";
import { startProcess } from "../support/scratch.ts";
import { folderWith } from "../support/stand-ins.ts";

const work = { signal: new AbortController().signal, progress() {} };
const open = (section, files = {}) => openProject(folderWith(files), { section, stateDir: tempDir() });

async function started(board) {
  const port = await board;
  onTestFinished(port.stop);
  return port.path;
}

function useLines() {
  for (const [name, value] of Object.entries(linesShim())) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

async function causeOf(flash, port, files = {}) {
  const result = await open({ flash }, files).upload({ port }, work);
  expect(result.ok).toBe(false);
  return `${result.cause}\n${readFileSync(result.log_path, "utf8")}`;
}

describe.skipIf(!requireRig("esptool"))("real esptool", () => {
  const esptool = (...options) => [
    condaBin("esptool"),
    "-p",
    "{port}",
    "--connect-attempts",
    "1",
    ...options,
    "flash-id",
  ];

  test("a missing port, and a network port that nobody serves", async () => {
    expect(await causeOf(esptool(), join(tempDir(), "gone"))).toMatch(/^The port does not exist/);
    expect(await causeOf(esptool(), `tcp://127.0.0.1:${await freePort()}`)).toMatch(/^Nothing listens/);
  });

  test("another chip, and a port that is held", async () => {
    useLines();
    const port = await started(startEsp());
    expect(await causeOf(esptool("--chip", "esp32"), port)).toMatch(/^The firmware was built for another chip/);

    const holder = startProcess(["flock", "--no-fork", port, "sh", "-c", "echo held; exec cat"]);
    onTestFinished(holder.stop);
    await holder.until((output) => output.includes("held"));
    expect(await causeOf(esptool(), port)).toMatch(/^Another program holds/);
  });

  test("a fatal line that has no explanation is the cause", async () => {
    const flash = [condaBin("esptool"), "--chip", "esp32c3", "image-info", "app.bin"];
    const cause = await causeOf(flash, join(tempDir(), "unused"), { "app.bin": "not an image at all, only text" });
    expect(cause).toMatch(/^A fatal error occurred: .*invalid magic number/);
  });

  test("a board that says nothing", async () => {
    useLines();
    const port = await started(startPtyPort([process.execPath, "-e", "process.stdin.resume()"]));
    expect(await causeOf(esptool(), port)).toMatch(/^Nothing answered/);
  });

  test("a board whose automatic reset misses the bootloader", async () => {
    useLines();
    const banner = "rst:0x1 (POWERON),boot:0xc (SPI_FAST_FLASH_BOOT)";
    const port = await started(startPtyPort([process.execPath, "-e", `setInterval(console.log, 5, "${banner}")`]));
    expect(await causeOf(esptool(), port)).toMatch(/^The chip restarted into its application/);
  });
});

describe.skipIf(!requireRig("uno"))("real avrdude", () => {
  const avrdude = (part, ...options) => ["avrdude", "-c", "arduino", "-p", part, "-P", "{port}", ...options];

  test("a missing port, and a network port that nobody serves", async () => {
    expect(await causeOf(avrdude("m328p"), join(tempDir(), "gone"))).toMatch(/^The port does not exist/);
    expect(await causeOf(avrdude("m328p"), `tcp://127.0.0.1:${await freePort()}`)).toMatch(/^Nothing listens/);
  });

  test("another chip, and an image that is too large", async () => {
    useLines();
    const port = await started(startUno());
    expect(await causeOf(avrdude("m168"), port)).toMatch(/^The chip's signature/);
    const beyondFlash = { "big.hex": ":01900000FF70\n:00000001FF\n" };
    expect(await causeOf(avrdude("m328p", "-D", "-U", "flash:w:big.hex:i"), port, beyondFlash)).toMatch(
      /^The image does not fit/,
    );
  });

  test("a board that is not in its bootloader", async () => {
    useLines();
    const port = await started(startPtyPort(["cat"]));
    expect(await causeOf(avrdude("m328p", "-x", "attempts=1"), port)).toMatch(/^The bootloader did not answer/);
  });
});

describe.skipIf(!requireRig("avr-gcc") || !requireRig("cc"))("real compilers and linkers", () => {
  const diagnosticsOf = async (build, files) =>
    (await open({ build }, files).build({ compile: true }, work)).diagnostics;
  const unlinked = { "a.c": "void missing(void);\nint main(void) {\n  missing();\n}\n" };

  test.each([["cc"], ["avr-gcc", "-mmcu=atmega328p", "-gdwarf-2"]])("%s: an undefined function", async (...cc) => {
    expect(await diagnosticsOf([...cc, "-g", "a.c"], unlinked)).toEqual([
      { file: "a.c", line: 3, severity: "error", message: "undefined reference to `missing'" },
    ]);
    expect(await diagnosticsOf([...cc, "-g0", "a.c"], unlinked)).toMatchObject([
      { file: "a.c", severity: "error", message: "undefined reference to `missing'" },
    ]);
  });

  test("a missing library, a full chip, a broken linker script and a bad option", async () => {
    const files = {
      "a.c": "const char big[3000] __attribute__((progmem)) = {1};\nint main(void) { return 0; }\n",
      "bad.ld": "\nSECTIONS {{\n",
    };
    const avr = ["avr-gcc", "-mmcu=attiny13", "a.c"];
    expect(await diagnosticsOf([...avr, "-lnope"], files)).toMatchObject([{ message: "cannot find -lnope" }]);
    expect(await diagnosticsOf(avr, files)).toContainEqual({
      severity: "error",
      message: expect.stringMatching(/will not fit in region `text'/),
    });
    expect(await diagnosticsOf([...avr, "-Tbad.ld"], files)).toMatchObject([{ file: "bad.ld", line: 2 }]);
    expect(await diagnosticsOf([...avr, "--nope"], files)).toMatchObject([
      { message: expect.stringContaining("--nope") },
    ]);
  });

  describe("an error in an SDK's header names the user's line", () => {
    const sdk = () =>
      folderWith({
        "dev.h": "#define NAME(id) device_ord_##id\n#define GET(id) (&NAME(id))\n",
        "outer.h": '#include "inner.h"\n',
        "inner.h": '#warning "old"\n#error "set BOARD"\nint x = y;\n',
        "declares.h": "int level(int);\n",
        "pin.h":
          'void bad(void) __attribute__((error("bad pin")));\nstatic inline void pin(int n) { if (n > 9) bad(); }\n',
        "run.hpp": "template <class T> void g(T t) { t.go(); t.stop(); }\ntemplate <class T> void f(T t) { g(t); }\n",
      });
    const at = (file, line, origin) => ({ file, line, severity: "error", origin: expect.stringContaining(origin) });

    test.each([
      ["a macro", "a.c", "#include <dev.h>\nconst void *led = GET(led0);", [at("a.c", 2, "dev.h:1")]],
      [
        "an include",
        "a.c",
        "\n#include <outer.h>",
        [
          at("a.c", 2, "inner.h:2"),
          at("a.c", 2, "inner.h:3"),
          { file: expect.stringMatching(/inner\.h$/), severity: "warning" },
        ],
      ],
      ["a declaration", "a.c", "char level;\n#include <declares.h>", [at("a.c", 1, "declares.h:1")]],
      ["inlined code", "a.c", "#include <pin.h>\nvoid f(void) {\n  pin(11);\n}", [at("a.c", 3, "pin.h:2")]],
      [
        "a template",
        "a.cpp",
        "#include <run.hpp>\nint main() {\n  f(1);\n}",
        [at("a.cpp", 3, "run.hpp:1"), at("a.cpp", 3, "run.hpp:1")],
      ],
    ])("through %s", async (_, name, source, expected) => {
      const build = ["cc", "-O1", `-I${sdk()}`, "-c", name];
      const result = await open({ build }, { [name]: `${source}\n` }).build({ compile: true }, work);
      expect(result.diagnostics).toMatchObject(expected);
      expect(result.tail).toBeUndefined();
    });
  });

  test("a path relative to the folder that make entered, with colours", async () => {
    const files = {
      "lib/Makefile": "all:\n\tcc -Wall -fdiagnostics-color=always -fdiagnostics-urls=always -c ../src/a.c\n",
      "src/a.c": 'void f(void) {\n  int unused;\n}\nint broken = "x.c:1:1: error: quoted" +;\n',
    };
    expect(await diagnosticsOf(["make", "-C", "lib"], files)).toMatchObject([
      { file: "src/a.c", line: 4, severity: "error" },
      {
        file: "src/a.c",
        line: 2,
        column: 7,
        message: expect.stringMatching(/^unused variable .* \[-Wunused-variable]$/),
      },
    ]);
  });
});

// Projects that name no toolchain of their own, built with real make, CMake, cargo and arm-none-eabi-gcc.
import { execFileSync } from "node:child_process";
import { appendFileSync, cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { requireRig } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";
import { folderWith, withFirmware } from "../support/stand-ins.ts";

const CC = "arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb -nostdlib";
const MAIN = "void _start(void) { for (;;); }\n";
const TOOL = "int main(void) { return 0; }\n";

/** A project whose flasher writes down the ELF that it is given. */
async function serve(files, section = {}) {
  const flash = ["sh", "-c", 'echo "$0" > flashed', "{elf}"];
  const project = withFirmware({ flash, ...section }, folderWith({ "main.c": MAIN, "tool.c": TOOL, ...files }));
  return attach(project);
}

async function attach(project) {
  const server = await startServer({ project });
  await server.call("open", { port: startDevice().path });
  const args = { timeout_ms: 0, settle_ms: 0 };
  return {
    ...server,
    /** The path of the flashed ELF in the project. */
    async flashed(more = {}) {
      const result = await server.call("flash", { ...args, ...more });
      expect(result.ok, JSON.stringify(result)).toBe(true);
      return readFileSync(join(project, "flashed"), "utf8").trim().replace(`${project}/`, "");
    },
    notFlashed: (more = {}) => server.refused("flash", { ...args, ...more }),
    shell: (script) => execFileSync("sh", ["-c", script], { cwd: project, stdio: "pipe" }),
  };
}

describe.skipIf(!requireRig("build-systems"))("make", () => {
  test("the ELF is not an object, a host tool, a prebuilt input or a stale file, also when nothing is rebuilt", async () => {
    const bench = await serve({
      Makefile:
        "all: tool static-tool\n\t$(MAKE) -C fw\ntool: tool.c\n\tcc -o $@ $<\nstatic-tool: tool.c\n\tcc -static -o $@ $<\n",
      "fw/Makefile": `out/app: main.o ../boot.elf\n\tmkdir -p out\n\t${CC} -o $@ $<\nmain.o: ../main.c\n\t${CC} -c -o $@ $<\nold.elf:\n\t${CC} -o $@ ../main.c\n`,
    });
    bench.shell(`${CC} -o boot.elf main.c && make -C fw old.elf && make`);
    expect(await bench.flashed()).toBe("fw/out/app");
    expect(await bench.call("build")).toMatchObject({ ok: true, toolchain: "make" });

    appendFileSync(join(bench.project, "main.c"), "int broken = ;\n");
    expect((await bench.call("build")).diagnostics).toMatchObject([{ file: "main.c", line: 2, severity: "error" }]);
  });

  test("several ELFs are listed, and the one named is remembered", async () => {
    const bench = await serve({
      Makefile: `all: app.elf boot.elf\n%.elf: main.c\n\t${CC} -o $@ $<\nflash:\n\ttouch wrote\n`,
    });
    expect(await bench.notFlashed()).toMatchObject({
      message: expect.stringContaining("app.elf, boot.elf"),
      hint: expect.stringContaining("`target`"),
    });
    expect((await bench.refused("build", { target: "flash" })).message).toContain("would write to a board");
    expect(existsSync(join(bench.project, "wrote"))).toBe(false);
    await bench.call("build", { target: "boot.elf" });
    expect(await bench.flashed()).toBe("boot.elf");
  });

  test("an ELF that the default goal does not make is not flashed", async () => {
    const bench = await serve({ Makefile: `help:\n\t@echo make app.elf\napp.elf: main.c\n\t${CC} -o $@ $<\n` });
    bench.shell("make app.elf");
    expect((await bench.notFlashed()).message).toContain("no firmware ELF");
  });

  test.each([
    ["a recipe for another file", { Makefile: `app.bin: main.c\n\t${CC} -o app.elf $<\n\ttouch $@\n` }, {}],
    ["a phony recipe", { GNUmakefile: `all:\n\t${CC} -o app.elf main.c\n` }, {}],
    ["`build`", {}, { build: `sh -c 'test -e app.elf || ${CC} -o app.elf main.c'` }],
    [
      "a build whose `elf` is given",
      { Makefile: `all: b.elf app.elf\n%.elf:\n\t${CC} -o $@ main.c\n` },
      { elf: "app.elf" },
    ],
  ])("finds the ELF of %s", async (_, files, section) => {
    const bench = await serve(files, section);
    bench.shell(`${CC} -o stale.elf main.c`);
    expect([await bench.flashed(), await bench.flashed()]).toEqual(["app.elf", "app.elf"]);
  });
});

describe.skipIf(!requireRig("build-systems"))("CMake", () => {
  const toolchain = (cpu) =>
    `set(CMAKE_SYSTEM_NAME Generic)\nset(CMAKE_C_COMPILER arm-none-eabi-gcc)\nset(CMAKE_C_FLAGS_INIT "-mcpu=${cpu} -mthumb -nostdlib")\n`;
  const lists = (targets) => `cmake_minimum_required(VERSION 3.20)\nproject(app C)\n${targets}`;

  test("uses the toolchain file, leaves out parts and stale targets, and a copy builds its own sources", async () => {
    const bench = await serve({
      "cmake/arm.cmake": toolchain("cortex-m3"),
      "CMakeLists.txt": lists(
        "add_executable(stage2 main.c)\nadd_executable(old main.c)\nadd_dependencies(old stage2)\n",
      ),
    });
    expect(await bench.flashed()).toBe("build/old");
    folderWith({ "CMakeLists.txt": lists("add_executable(app main.c)\n") }, bench.project);
    expect(await bench.flashed()).toBe("build/app");

    const copy = join(tempDir(), "copy");
    cpSync(bench.project, copy, { recursive: true });
    appendFileSync(join(copy, "main.c"), "int broken = ;\n");
    expect(await bench.call("build", { project: copy })).toMatchObject({
      ok: false,
      toolchain: "cmake",
      diagnostics: [{ file: "main.c", line: 2 }],
    });
  });

  test("a folder that the user configured keeps its options, also through a full clean", async () => {
    const bench = await serve({
      "arm.cmake": toolchain("cortex-m3"),
      "CMakeLists.txt": lists(`add_executable(\${NAME} main.c)\n`),
    });
    bench.shell("cmake -B cmake-build-debug -DCMAKE_TOOLCHAIN_FILE=$PWD/arm.cmake -DNAME=chosen");
    expect(await bench.call("build", { clean: "full" })).toMatchObject({ ok: true });
    expect(await bench.flashed()).toBe("cmake-build-debug/chosen");
  });

  test("an executable outside `all` is rebuilt before it is flashed", async () => {
    const bench = await serve({
      "arm.cmake": toolchain("cortex-m3"),
      "CMakeLists.txt": lists("add_executable(app EXCLUDE_FROM_ALL main.c)\n"),
    });
    bench.shell("cmake -B build -DCMAKE_TOOLCHAIN_FILE=$PWD/arm.cmake && cmake --build build --target app");
    appendFileSync(join(bench.project, "main.c"), "void added_later(void) {}\n");
    expect(readFileSync(join(bench.project, await bench.flashed()), "latin1")).toContain("added_later");
  });

  test("a Makefile that only runs CMake has its ELF, also when that is up to date", async () => {
    const bench = await serve({
      "arm.cmake": toolchain("cortex-m3"),
      "CMakeLists.txt": lists("add_executable(app main.c)\n"),
      Makefile: "all:\n\tcmake -B out -G Ninja -DCMAKE_TOOLCHAIN_FILE=arm.cmake\n\tcmake --build out\n",
    });
    bench.shell("make");
    expect(await bench.flashed()).toBe("out/app");
  });

  test("presets and executables are chosen by `target`, and listed when there are several", async () => {
    const configurePresets = [
      {
        name: "base",
        hidden: true,
        binaryDir: `\${sourceDir}/out/$env{KIND}-\${presetName}`,
        toolchainFile: "arm.cmake",
      },
      { name: "left", inherits: "base", environment: { KIND: "arm" } },
      { name: "right", inherits: ["base"], environment: { KIND: "arm" } },
    ];
    const bench = await serve({
      "arm.cmake": toolchain("cortex-m0"),
      "CMakePresets.json": JSON.stringify({
        version: 3,
        configurePresets,
        buildPresets: [{ name: "right", configurePreset: "right" }],
      }),
      "CMakeLists.txt": lists("add_executable(one main.c)\nadd_executable(two.elf main.c)\n"),
    });
    expect((await bench.refused("build")).hint).toContain("left, right");
    expect((await bench.notFlashed({ target: "right" })).message).toContain("out/arm-right/one, out/arm-right/two.elf");
    expect(await bench.flashed({ target: "two" })).toBe("out/arm-right/two.elf");
    expect((await bench.refused("build", { target: "three" })).hint).toContain("left, right, one, two.elf");
  });
});

describe.skipIf(!requireRig("cargo"))("cargo", () => {
  // No package here has Rust's core library for a Cortex-M, so the firmware does without it.
  const firmware = "#![feature(no_core)]\n#![no_core]\n#![no_main]\n";
  const files = {
    "Cargo.toml": '[package]\nname = "blink"\nversion = "0.1.0"\nedition = "2021"\n',
    ".cargo/config.toml":
      '[build]\ntarget = "thumbv7m-none-eabi"\n[target.thumbv7m-none-eabi]\nlinker = "arm-none-eabi-ld"\n',
    "build.rs": "fn main() {}\n",
    "src/main.rs": firmware,
    "examples/demo.rs": firmware,
  };

  test("builds the binary or an example, and reads rustc's errors", async () => {
    process.env.RUSTC_BOOTSTRAP = "1";
    const bench = await serve(files).finally(() => delete process.env.RUSTC_BOOTSTRAP);
    const binary = "target/thumbv7m-none-eabi/debug/blink";
    expect([await bench.flashed(), await bench.flashed()]).toEqual([binary, binary]);
    expect(await bench.flashed({ target: "demo" })).toBe("target/thumbv7m-none-eabi/debug/examples/demo");

    folderWith({ "build.rs": "fn main() {\n    let unused = 1;\n    rate();\n}\n" }, bench.project);
    expect(await bench.call("build")).toMatchObject({
      ok: false,
      toolchain: "cargo",
      diagnostics: [
        { file: "build.rs", line: 3, column: 5, severity: "error", message: expect.stringContaining("`rate`") },
      ],
    });
  });
});

import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { portFor } from "../../../src/firmware/flasher-arguments.ts";
import { openProject } from "../../../src/firmware/project.ts";
import { firmwareSection } from "../../../src/firmware/section.ts";
import { surveyToolchains } from "../../../src/firmware/toolchains/table.ts";
import { tempDir } from "../../support/scratch.ts";
import { folderWith, heartbeatProject, sketchProject, zephyrProject } from "../../support/stand-ins.ts";

const work = { signal: new AbortController().signal, progress() {} };
const node = (script, ...args) => [process.execPath, "-e", script, "--", ...args];
const echo = (...args) => node("console.log(JSON.stringify(process.argv.slice(1)))", ...args);
const open = (section, directory = tempDir(), stateDir = tempDir()) => openProject(directory, { section, stateDir });
const log = (result) => readFileSync(result.log_path, "utf8");

afterEach(() => vi.unstubAllEnvs());

describe("a [firmware] section", () => {
  test("50,000 lines give a short reply, and all of them are in the log", async () => {
    const script = `console.log("[1/4] noise\\n".repeat(25000) + "a.c:3:1: error: x\\n" + "noise\\n".repeat(24999)); process.exitCode = 2`;
    const progress = vi.fn();
    const result = await open({ build: node(script) }).build({ compile: true }, { ...work, progress });
    expect(result).toEqual({
      ok: false,
      toolchain: "custom",
      diagnostics: [{ file: "a.c", line: 3, column: 1, severity: "error", message: "x" }],
      log_path: expect.any(String),
      elapsed_ms: expect.any(Number),
    });
    expect(log(result).match(/noise$/gm)).toHaveLength(49_999);
    expect(progress).toHaveBeenCalledWith("[1/4] noise", 0.25);
  });

  test("a failure with only warnings shows the end of the output", async () => {
    const build = node(`console.error("a.c:1:1: warning: w\\nout of licences"); process.exitCode = 3`);
    expect(await open({ build }).build({ compile: true }, work)).toMatchObject({
      ok: false,
      tail: "a.c:1:1: warning: w\nout of licences",
      hint: expect.stringContaining("exited with code 3"),
    });
  });

  test("fills in target and port inside arguments, and cleans before it builds", async () => {
    const project = open({
      clean: echo("clean"),
      build: echo("BOARD={target}", "two words; $HOME"),
      flash: echo("-P{port}", "{target}.hex"),
      elf: "out/{target}.elf",
      addr2line: "tools/addr2line",
      target: "uno",
      baud: 9600,
    });
    const built = await project.build({ target: "mega", clean: "full", compile: true }, work);
    expect(log(built).match(/^\[.*/gm)).toEqual(['["clean"]', '["BOARD=mega","two words; $HOME"]']);
    expect(log(await project.upload({ port: "COM10" }, work))).toContain('["-PCOM10","uno.hex"]');
    expect(await project.artifacts()).toEqual({
      target: "uno",
      elf: join(project.directory, "out/uno.elf"),
      flashUsesPort: true,
      flasher: "other",
      baud: 9600,
      addr2line: [join(project.directory, "tools/addr2line")],
    });
  });

  test("a prebuilt image needs no build; what is missing is named", async () => {
    const project = open({ image: "app.hex" });
    expect(await project.build({ compile: true }, work)).toMatchObject({ ok: true });
    await expect(project.upload({ port: "COM1" }, work)).rejects.toThrow("no `flash` command");
    await expect(project.build({ clean: "full", compile: true }, work)).rejects.toThrow("no `clean` command");
    await expect(open({ build: echo("{target}") }).build({ compile: true }, work)).rejects.toThrow("no target");
    await expect(open({ build: ["no-such-make"] }).build({ compile: true }, work)).rejects.toMatchObject({
      code: "toolchain_missing",
    });
  });

  test("a hanging flasher is ended and reported", async () => {
    const project = open({ flash: node("setInterval(() => {}, 1000)"), flash_timeout_ms: 50 });
    expect(await project.upload({ port: "COM1" }, work)).toMatchObject({
      ok: false,
      cause: "The flasher was still running after 0.05 s and was ended.",
    });
  });

  test("a cancelled flasher is gone when the call rejects", async () => {
    const cancel = new AbortController();
    let pid = 0;
    const progress = (line) => {
      pid = Number(line);
      cancel.abort(new Error("cancelled"));
    };
    const project = open({ flash: node("console.log(String(process.pid)); setInterval(() => {}, 1000)") });
    await expect(project.upload({ port: "COM1" }, { signal: cancel.signal, progress })).rejects.toThrow("cancelled");
    expect(() => process.kill(pid, 0)).toThrow("ESRCH");
  });

  test("logs are private, and only the newest are kept", async () => {
    const project = open({ image: "app.hex" });
    const first = await project.build({ compile: true }, work);
    const folder = folderWith({ "notes.log": "" }, join(first.log_path, ".."));
    for (let n = 0; n < 45; n++) await project.build({ compile: true }, work);
    expect(readdirSync(folder)).toHaveLength(41);
    expect([first.log_path, join(folder, "notes.log")].map((path) => existsSync(path))).toEqual([false, true]);
    if (process.platform !== "win32") expect(statSync(folder).mode & 0o777).toBe(0o700);
  });

  test.skipIf(process.platform === "win32")("a clean that deletes the log's folder leaves the whole log", async () => {
    const section = {
      clean: node(`fs.rmSync(".benchwire", { recursive: true }); console.log("cleaned")`),
      build: echo("built"),
    };
    const root = tempDir();
    const project = openProject(root, { section, stateDir: tempDir(), logsInRoot: true });
    expect(log(await project.build({ clean: "full", compile: true }, work))).toMatch(/^cleaned$.*^\["built"\]$/ms);
    expect(readdirSync(join(root, ".benchwire", "logs")).sort()).toEqual([".gitignore", "build-1.log"]);
  });

  test("a run of builds in one folder leaves another folder's logs", async () => {
    const [root, stateDir] = [tempDir(), tempDir()];
    const [quiet, busy] = [root, tempDir()].map((folder) =>
      openProject(folder, { section: { image: "a.hex" }, stateDir, root }),
    );
    const { log_path } = await quiet.build({ compile: true }, work);
    for (let n = 0; n < 45; n++) await busy.build({ compile: true }, work);
    expect([existsSync(log_path), readdirSync(join(stateDir, "logs")).length]).toEqual([true, 40]);
  });

  test.each([{ build: "a | b" }, { build: [] }, { flsh: ["x"] }, { baud: 0 }, { flash_timeout_ms: 2 ** 31 }])(
    "refuses %j",
    (section) => expect(firmwareSection.safeParse(section).success).toBe(false),
  );
});

describe("targets and ports", () => {
  const project = open({ build: echo("{target}"), flash: echo("{port}") });

  test.each(["", "--help", "@args", "a b", "a;b", "$(x)", "`x`", "a\nb", "../up", "a/../../b", "%X%"])(
    "refuses the target %j",
    (target) =>
      expect(project.build({ target, compile: true }, work)).rejects.toMatchObject({ code: "invalid_argument" }),
  );

  test.each(["", "-e", "@args", "/dev/a;b", "/dev/tty*", "sim://uno", "tcp://-x:1", "tcp://h:1?a&b"])(
    "refuses the port %j",
    (port) => expect(project.upload({ port }, work)).rejects.toMatchObject({ code: "invalid_argument" }),
  );

  test.each(["esp32:esp32:esp32s3:CDCOnBoot=cdc,PSRAM=opi", "nrf9160dk@0.14.0/nrf9160/ns"])(
    "takes %s",
    async (target) => expect(await project.artifacts(target)).toMatchObject({ target }),
  );

  test.each(["/dev/serial/by-path/pci-0000:00:14.0-usb-0:2:1.0", "\\\\.\\COM12"])("passes on %s", async (port) =>
    expect(log(await project.upload({ port }, work))).toContain(JSON.stringify([port])),
  );

  test("a network port is spelled as its flasher needs", () => {
    expect(portFor("esptool", "tcp://bench:4000")).toBe("socket://bench:4000");
    expect(portFor("esptool", "rfc2217://bench:4000/")).toBe("rfc2217://bench:4000");
    expect(portFor("avrdude", "tcp://bench:4000")).toBe("net:bench:4000");
    expect(() => portFor("avrdude", "rfc2217://bench:4000")).toThrow("RFC 2217");
  });
});

describe("detection", () => {
  test.each([
    ["esp-idf", heartbeatProject()],
    ["platformio", folderWith({ "platformio.ini": "" }, heartbeatProject())],
    ["west", zephyrProject()],
    ["west", folderWith({ "CMakeLists.txt": "\uFEFFFIND_PACKAGE (Zephyr)\r\n" })],
    ["arduino-cli", sketchProject("", { Makefile: "" })],
    ["cargo", folderWith({ "Cargo.toml": "", Makefile: "" })],
    ["make", folderWith({ Makefile: "", "CMakeLists.txt": "" })],
    ["cmake", folderWith({ Makefile: "# CMAKE generated file: DO NOT EDIT!\n", "CMakeLists.txt": "" })],
    ["cmake", folderWith({ "CMakeLists.txt": "# include($ENV{IDF_PATH}/tools/cmake/project.cmake)\n" })],
  ])("%s", (toolchain, directory) => {
    expect(open(undefined, directory).toolchain).toBe(toolchain);
    expect(open({ build: ["make"] }, directory).toolchain).toBe("custom");
  });

  test("a section without commands adjusts the detected toolchain", async () => {
    const project = open({ baud: 921600, target: "esp32s3" }, heartbeatProject());
    expect(project.toolchain).toBe("esp-idf");
    expect(await project.artifacts()).toMatchObject({ baud: 921600, target: "esp32s3" });
  });

  test.each([
    ["esp-idf", { elf: "a.elf", reset: ["r"] }, heartbeatProject()],
    ["custom", { flash: ["f"] }, heartbeatProject()],
    ["make", { flash: ["f"] }, folderWith({ Makefile: "" })],
    ["custom", { flash: ["f", "{target}"] }, folderWith({ Makefile: "" })],
  ])("is %s with %j", (toolchain, section, directory) => expect(open(section, directory).toolchain).toBe(toolchain));

  test("says what was looked for", () => {
    const plain = tempDir();
    expect(() => open(undefined, plain)).toThrow(
      /platformio\.ini.*project\.cmake.*Zephyr.*\.ino.*Cargo\.toml.*Makefile/,
    );
    expect(() => open(undefined, join(plain, "CMakeLists.txt", "x"))).toThrow("is not a folder");
  });

  test("a toolchain that is not installed comes with how to install it", async () => {
    const home = tempDir();
    for (const name of ["PATH", "HOME", "USERPROFILE", "PLATFORMIO_CORE_DIR"]) vi.stubEnv(name, home);
    const { hint } = (await surveyToolchains()).find(({ name }) => name === "platformio");
    expect(hint).toContain("pipx install platformio");
    const project = open(undefined, folderWith({ "platformio.ini": "[env:uno]\n" }));
    const error = await project.build({ compile: true }, work).catch((error) => error);
    expect(error).toMatchObject({ code: "toolchain_missing", hint: expect.stringContaining(hint) });
    expect(error.hint).toContain("[firmware]");
  });
});

describe("the console's baud rate, before any build", () => {
  test.each([
    [57600, "// Serial.begin(300);\n/* Serial.begin(600); */\nSerial.begin( 57600UL );", {}],
    [19200, "#define BAUD 19200\r\nSerial.begin(BAUD);", {}],
    [38400, "const long rate = 38400;\nSerial.begin(rate, SERIAL_8N1);", {}],
    [undefined, "Serial1.begin(9600);", {}],
    [4800, "", { "sketch.yaml": '\uFEFFdefault_port_config:\r\n\r\n  baudrate: "4800" # slow\r\n' }],
    [2400, "", { "sketch.yml": "profiles:\n  v1.0:\n    port_config:\n      baudrate: 2400\ndefault_profile: v1.0\n" }],
  ])("%s from a sketch", async (baud, source, files) => {
    expect((await open(undefined, sketchProject(source, files)).artifacts()).baud).toBe(baud);
  });

  test("a platformio.ini that refers to itself still answers", async () => {
    const ini = `[platformio]\nextra_configs = *.ini\n[env:a]\nextends = env:a\nmonitor_speed = \${this.monitor_speed}\${this.monitor_speed}\n`;
    const project = open(undefined, folderWith({ "platformio.ini": ini }));
    expect(await project.artifacts()).toMatchObject({ target: "a", baud: 9600 });
  });
});

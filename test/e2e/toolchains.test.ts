import { execFileSync } from "node:child_process";
import { appendFileSync, cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { openProject } from "../../src/firmware/project.ts";
import { PlatformioIni } from "../../src/firmware/toolchains/platformio-ini.ts";
import { surveyToolchains } from "../../src/firmware/toolchains/table.ts";
import { startServer } from "../support/client.ts";
import { condaBin, offlinePlatformio, requireRig, tempDir } from "../support/rigs.ts";
import {
  folderWith,
  heartbeatProject,
  idfStandIn,
  installIdfCompilers,
  westStandIn,
  zephyrProject,
} from "../support/stand-ins.ts";

const work = { signal: new AbortController().signal, progress() {} };
const open = (directory) => openProject(directory, { stateDir: tempDir() });
const read = (...path) => readFileSync(join(...path), "utf8");

function use(...environments) {
  for (const name of ["IDF_PATH", "IDF_PYTHON_ENV_PATH", "ESP_IDF_VERSION", "IDF_TARGET", "ZEPHYR_BASE"])
    vi.stubEnv(name, undefined);
  for (const [name, value] of environments.flatMap(Object.entries)) vi.stubEnv(name, value);
}

afterEach(() => vi.unstubAllEnvs());

describe.skipIf(!requireRig("esptool") || !requireRig("cross-compilers"))("ESP-IDF (stand-in)", () => {
  const choose = (project, target, how = work) => project.build({ target, compile: false }, how);

  test.each(["activated", "eim"])("finds an installation that is %s", async (installed) => {
    const idf = idfStandIn(installed);
    use(idf.env);
    expect(await choose(open(heartbeatProject()), "esp32s3")).toMatchObject({ ok: true });
    expect(idf.calls().map(([program]) => program)).toEqual(["idf.py"]);
    expect(await surveyToolchains()).toContainEqual({
      name: "esp-idf",
      found: true,
      detail: expect.stringContaining(idf.env.HOME),
    });
  });

  test("activates an installation of which a client has passed on only the PATH", async () => {
    const idf = idfStandIn("activated");
    use(idf.env, { IDF_PATH: undefined, IDF_PYTHON_ENV_PATH: undefined });
    expect(await choose(open(heartbeatProject()), "esp32s3")).toMatchObject({ ok: true });
    expect(idf.calls().map(([program]) => program)).toEqual(["idf_tools.py", "idf.py"]);
  });

  test("activates with the installation's own Python when PATH has none", async () => {
    const idf = idfStandIn("folder");
    use(idf.env, { PATH: tempDir() });
    expect(await choose(open(heartbeatProject()), "esp32s3")).toMatchObject({ ok: true });
  });

  test("keeps the Python that configured the build folder", async () => {
    const idf = idfStandIn("activated");
    use(idf.env, { ESP_IDF_VERSION: "5.5" });
    const project = open(heartbeatProject());
    execFileSync("python3", [join(idf.env.IDF_PATH, "tools/idf.py"), "reconfigure"], { cwd: project.directory });
    expect(await project.build({ compile: true }, work)).toMatchObject({ ok: true, target: "esp32" });
  });

  test("says how to finish an installation that lacks its tools", async () => {
    const idf = idfStandIn("folder");
    use(idf.env);
    rmSync(join(idf.env.HOME, ".espressif"), { recursive: true });
    await expect(choose(open(heartbeatProject()), "esp32")).rejects.toMatchObject({
      code: "toolchain_missing",
      message: expect.stringContaining("no installed versions"),
      hint: expect.stringContaining("install.sh"),
    });
  });

  test.each(["folder", "activated"])(
    "%s: names a chip's missing compiler, and finds it once installed",
    async (how) => {
      const { env } = idfStandIn(how);
      const missing = join(env.HOME, ".espressif/tools/riscv32-esp-elf");
      rmSync(missing, { recursive: true });
      use(env, { PATH: (env.PATH ?? process.env.PATH).replace(RegExp(`${missing}[^:]*:`), "") });
      const project = open(folderWith({ "sdkconfig.defaults": 'CONFIG_IDF_TARGET="esp32c3"\n' }, heartbeatProject()));
      const status = async () =>
        (await surveyToolchains({ name: "esp-idf", built: await project.artifacts() })).find(
          ({ name }) => name === "esp-idf",
        );
      const hint = expect.stringContaining("install.sh esp32c3`");

      const failed = await project.build({ compile: true }, work);
      expect(failed).toMatchObject({ ok: false, hint, diagnostics: [{ message: expect.stringMatching(/PATH\.$/) }] });
      expect(await status()).toMatchObject({ found: false, hint });
      installIdfCompilers(env.HOME, "riscv32");
      expect(await choose(project, "esp32c3")).toMatchObject({ ok: true });
      expect(await status()).toMatchObject({ found: true });
    },
  );

  test("a project keeps its version until someone changes it", async () => {
    const { env } = idfStandIn("folder");
    const [older, newer] = [join(env.HOME, "esp/esp-idf"), join(env.HOME, "esp/v6.0.2/esp-idf")];
    const setVersion = (idf, ...numbers) => {
      const lines = ["MAJOR", "MINOR", "PATCH"].map((part, at) => `set(IDF_VERSION_${part} ${numbers[at]})\n`);
      folderWith({ "tools/cmake/version.cmake": lines.join("") }, idf);
    };
    cpSync(older, newer, { recursive: true });
    setVersion(newer, 6, 0, 2);
    const [project, home] = [heartbeatProject(), tempDir()];
    appendFileSync(join(project, "CMakeLists.txt"), "# stand-in: fail esp32h2\n");
    const remove = (...names) => names.map((name) => rmSync(join(project, name), { recursive: true }));
    const versionBuiltBy = async ({ call }) => {
      expect(await call("build")).toMatchObject({ ok: true });
      return /\(ESP-IDF\) (\S+)/.exec(readFileSync(join(project, "sdkconfig"), "utf8"))[1];
    };
    expect(await versionBuiltBy(await startServer({ project, env: { ...env, IDF_PATH: newer } }))).toBe("6.0.2");

    const server = await startServer({ project, home, env });
    await server.call("build", { clean: "full", compile: false });
    expect((await server.call("build", { target: "esp32h2" })).ok).toBe(false);
    expect(await versionBuiltBy(server)).toBe("6.0.2");
    remove("build", "sdkconfig");
    expect(await versionBuiltBy(await startServer({ project, home, env }))).toBe("6.0.2");
    // As in a fresh clone, only sdkconfig tells.
    remove("build");
    expect(await versionBuiltBy(await startServer({ project, env }))).toBe("6.0.2");

    remove("build");
    setVersion(newer, 6, 1, 0);
    expect((await server.call("build")).notes).toEqual([expect.stringMatching(/6\.1\.0.*configured with 6\.0\.2/)]);
    rmSync(newer, { recursive: true });
    expect((await server.refused("build", { clean: "full" })).message).toMatch(/6\.1\.0, and 5\.5\.1 would rewrite/);
    remove("build");
    expect(await versionBuiltBy(await startServer({ project, home, env: { ...env, IDF_PATH: older } }))).toBe("5.5.1");
  });

  test("no change of target, repeated, failed or cancelled, loses sdkconfig", async () => {
    const idf = idfStandIn("activated");
    use(idf.env, { IDF_TARGET: "esp32" });
    const mine = '\uFEFFCONFIG_IDF_TARGET="esp32c3"\r\nCONFIG_ESPTOOLPY_MONITOR_BAUD=74880\r\nCONFIG_MINE=y\r\n';
    const project = open(folderWith({ sdkconfig: mine }, heartbeatProject()));
    const { directory } = project;
    appendFileSync(join(directory, "CMakeLists.txt"), "# stand-in: fail esp32h2\n# stand-in: hang esp32c6\n");

    await choose(project, "esp32c3");
    expect(idf.calls()).toEqual([]);

    for (const _ of [1, 2]) {
      const failed = await choose(project, "esp32h2");
      expect(failed.diagnostics[0].message).toBe(
        "The CMAKE_C_COMPILER: riscv32-esp-elf-gcc is not a full path and was not found in the PATH.",
      );
    }
    expect(await choose(project, "esp99")).toMatchObject({
      ok: false,
      tail: expect.stringContaining("esp32s3"),
      hint: expect.stringContaining("Read `tail`"),
    });

    const cancel = new AbortController();
    const hanging = choose(project, "esp32c6", { ...work, signal: cancel.signal });
    await vi.waitFor(() => expect(read(directory, "build/CMakeCache.txt")).toContain("esp32c6"), 30_000);
    cancel.abort();
    await expect(hanging).rejects.toThrow();
    expect(read(directory, "sdkconfig")).toBe(mine);
    expect(await project.build({ target: "esp32c3", compile: true }, work)).toMatchObject({ ok: true });

    expect((await choose(project, "esp32s3")).notes[0]).toContain("sdkconfig.esp32c3.saved");
    await choose(project, "esp32");
    expect(await choose(project, "esp32c3")).toMatchObject({ ok: true });
    expect(read(directory, "sdkconfig")).toBe(mine);
    expect(await project.artifacts()).toMatchObject({ target: "esp32c3", baud: 74880 });

    writeFileSync(join(directory, "sdkconfig.esp32c3.saved"), "an earlier one");
    await choose(project, "esp32s3");
    expect(read(directory, "sdkconfig.esp32c3.saved")).toBe(mine);
    expect(read(directory, "sdkconfig.esp32c3.saved.1")).toBe("an earlier one");
  });
});

describe.skipIf(!requireRig("platformio"))("PlatformIO", () => {
  test("reads a configuration as PlatformIO does", () => {
    use(offlinePlatformio(), { BENCH_SPEED: "250000", PLATFORMIO_DEFAULT_ENVS: "both" });
    const directory = folderWith({
      "platformio.ini": `; comment
[platformio]
env_default = plain
build_dir = \${platformio.workspace_dir}/$PROJECT_HASH
extra_configs =
  ini/**/*.ini ; boards
  absent.ini
[env]
Monitor_Speed: 19200 # inline
custom_dir = \${PROJECT_DIR}/\${PROJECT_HASH}
[a]
monitor_speed = 300
custom_note = a;b 5%%
[b]
monitor_speed = \${sysenv.BENCH_SPEED}
[env:plain]
custom_name = \${this.__env__}-\${a.monitor_speed}
[env:both]
extends = a, b
[env:old]
monitor_baud = 57600
custom_rate = \${this.monitor_speed}
[env:overridden]
monitor_speed = 1200
`.replaceAll("\n", "\r\n"),
      "ini/more.ini": "[env:overridden]\nmonitor_speed = 2400\n",
      "ini/deep/board.ini": `[env:deep]\n  extends = env:both\n  custom_note = \${this.monitor_speed}\n`,
    });
    const printed = execFileSync(condaBin("pio"), ["project", "config", "--json-output"], { cwd: directory });
    const sections = JSON.parse(printed.toString());
    const environments = sections.filter(([section]) => section.startsWith("env:"));
    const ours = new PlatformioIni(directory);
    expect(ours.environments()).toEqual(["plain", "both", "old", "overridden", "deep"]);
    expect(environments).toHaveLength(5);
    expect(ours.get("env:old", "monitor_speed")).toBe("57600");
    for (const [section, options] of sections.filter(([name]) => /^env:|^platformio$/.test(name))) {
      for (const [option, value] of options) expect(ours.list(section, option)).toEqual([value].flat().map(String));
    }
  });
});

describe.skipIf(!requireRig("esptool") || !requireRig("cross-compilers"))("west (stand-in)", () => {
  test("stays with sysbuild across a change of board, and says when the port does not choose the board", async () => {
    const west = westStandIn();
    use(west.env, { ZEPHYR_BASE: join(west.env.HOME, "zephyrproject/zephyr") });
    const project = open(zephyrProject());
    const own = ["build", "-d", "build", "-b", "esp32c3_devkitm", "--sysbuild", "--cmake-only", project.directory];
    execFileSync(join(west.env.HOME, "zephyrproject/.venv/bin/west"), own, { cwd: project.directory });

    expect(await project.build({ target: "nrf52840dk/nrf52840", compile: true }, work)).toMatchObject({ ok: true });
    const { elf } = await project.artifacts();
    expect(elf).toMatch(/build\/bw-\w+\/zephyr\/zephyr\.elf$/);
    expect(existsSync(elf)).toBe(true);
    expect(await project.upload({ port: join(tempDir(), "port") }, work)).toMatchObject({
      ok: true,
      notes: [expect.stringContaining("nrfutil")],
    });
  });
});

import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { SYSTEM_PYTHON } from "../rigs/table.mjs";
import { condaBin, tempDir } from "./rigs.ts";

const STAND_INS = fileURLToPath(new URL("../stand-ins", import.meta.url));
const HEARTBEAT = fileURLToPath(new URL("../../examples/hello-heartbeat", import.meta.url));

export interface StandIn {
  /** For the server, over its own environment. It has a HOME of its own. Add `linesShim()` to flash. */
  env: Record<string, string> & { HOME: string };
  /** Each command line so far, starting with the program's name. */
  calls(): string[][];
}

function standIn(environmentIn: (home: string) => Record<string, string>): StandIn {
  const home = tempDir();
  const log = join(home, "calls.jsonl");
  writeFileSync(log, "");
  return {
    env: {
      HOME: home,
      PYTHONPATH: STAND_INS,
      PYTHONDONTWRITEBYTECODE: "1",
      STAND_IN_CALLS: log,
      STAND_IN_ESPTOOL: condaBin("esptool"),
      ...environmentIn(home),
    },
    calls: () =>
      readFileSync(log, "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
  };
}

/** A new folder with these files in it. */
export function folderWith(files: Record<string, string>, folder = tempDir()): string {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/**
 * ESP-IDF cloned to ~/esp/esp-idf (`folder`), the same after export.sh (`activated`), or as Espressif's Installation
 * Manager leaves it (`eim`). Needs the rigs `esptool` and `cross-compilers`. `startEsp` is an esp32c3.
 */
export function idfStandIn(installed: "folder" | "activated" | "eim" = "folder"): StandIn {
  return standIn((home) => {
    const eim = installed === "eim";
    const idf = join(home, eim ? ".espressif/v5.5/esp-idf" : "esp/esp-idf");
    const venv = join(home, eim ? ".espressif/tools/python/v5.5/venv" : ".espressif/python_env/idf5.5_py3.11_env");
    cpSync(join(STAND_INS, "esp-idf"), idf, { recursive: true });
    mkdirSync(join(venv, "bin"), { recursive: true });
    for (const name of ["python", "python3"]) symlinkSync(SYSTEM_PYTHON, join(venv, "bin", name));
    const path = [`${venv}/bin`, installIdfCompilers(home, "riscv32"), installIdfCompilers(home, "xtensa")].join(":");
    if (eim) registerWithEim(join(home, ".espressif/tools"), idf, venv, path);
    if (installed !== "activated") return {};
    return { IDF_PATH: idf, IDF_PYTHON_ENV_PATH: venv, PATH: `${path}:${idf}/tools:${process.env.PATH}` };
  });
}

/** Puts compilers where install.sh does, and returns their folder. The stand-in looks for them, and never runs them. */
export function installIdfCompilers(home: string, family: "riscv32" | "xtensa"): string {
  const bin = join(home, `.espressif/tools/${family}-esp-elf/esp-14.2.0/${family}-esp-elf/bin`);
  mkdirSync(bin, { recursive: true });
  for (const chip of family === "xtensa" ? ["esp32", "esp32s2", "esp32s3"] : ["esp"])
    writeFileSync(join(bin, `${family}-${chip}-elf-gcc`), "", { mode: 0o755 });
  return bin;
}

function registerWithEim(tools: string, idf: string, venv: string, programs: string): void {
  const installation = (id: string, path: string) => ({
    id,
    name: id,
    path,
    python: join(venv, "bin/python3"),
    idfToolsPath: tools,
    activationScript: join(tools, `activate_idf_${id}.sh`),
  });
  const variables = [`PATH=${programs}`, "SYSTEM_PATH=/usr/bin", `IDF_PATH=${idf}`, `IDF_PYTHON_ENV_PATH=${venv}`];
  folderWith(
    {
      "eim_idf.json": JSON.stringify({
        idfSelectedId: "v5.5",
        idfInstalled: [installation("v5.1", join(STAND_INS, "esp-idf")), installation("v5.5", idf)],
      }),
      "activate_idf_v5.5.sh": `[ "$1" = -e ] || exit 1\nprintf '%s\\n' ${variables.join(" ")}\n`,
    },
    tools,
  );
}

/** A copy of examples/hello-heartbeat. */
export function heartbeatProject(): string {
  const folder = tempDir();
  cpSync(HEARTBEAT, folder, { recursive: true });
  return folder;
}

/** arduino-cli on the PATH, for arduino:avr:uno only. Needs the rig `uno`. */
export function arduinoStandIn(): StandIn {
  return standIn(() => ({ PATH: `${STAND_INS}/bin:${process.env.PATH}` }));
}

/** A sketch folder whose file is blink.ino. */
export function sketchProject(source: string, otherFiles: Record<string, string> = {}): string {
  return folderWith({ "blink.ino": source, ...otherFiles }, join(tempDir(), "blink"));
}

/**
 * west where Zephyr's guide installs it, not on the PATH, with the boards esp32c3_devkitm (for `startEsp`) and
 * nrf52840dk/nrf52840. Needs the rigs `esptool` and `cross-compilers`.
 */
export function westStandIn(): StandIn {
  return standIn((home) => {
    const workspace = folderWith({ ".west/config": "", "zephyr/VERSION": "" }, join(home, "zephyrproject"));
    cpSync(join(STAND_INS, "bin/west"), join(workspace, ".venv/bin/west"));
    return {};
  });
}

/** A Zephyr application outside any workspace, whose source is src/main.c. */
export function zephyrProject(source = "int main(void) { return 0; }\n"): string {
  return folderWith({
    "CMakeLists.txt": "find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})\nproject(app)\n",
    "prj.conf": "",
    "src/main.c": source,
  });
}

/** Gives a folder a benchwire.toml with this [firmware] section. */
export function withFirmware(section: Record<string, unknown>, folder = tempDir()): string {
  const keys = Object.entries(section).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
  return folderWith({ "benchwire.toml": `[firmware]\n${keys.join("")}` }, folder);
}

import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { invalidArgument } from "../../base/errors.ts";
import { type Flasher, NO_PORT, portFor } from "../flasher-arguments.ts";
import type { Artifacts, ProjectBackend, Toolchain } from "../toolchain.ts";
import { PlatformioIni, usualCoreFolder } from "./platformio-ini.ts";
import { describedArtifacts, describeEnvironment, probeUpload } from "./platformio-probe.ts";
import { suitesOf } from "./platformio-suites.ts";
import { firstProgram, installStatus, toolchainMissing, venvPrograms } from "./programs.ts";
import { baudOf, entriesOf, type TargetMemory, targetMemory } from "./project-files.ts";

const INSTALL =
  "Install PlatformIO Core (`pipx install platformio`), and put `pio` on the PATH that Benchwire starts with.";
const DEFAULT_BAUD = 9600;
const PARITIES = new Map<string | undefined, Artifacts["parity"]>([
  ["N", "none"],
  ["E", "even"],
  ["O", "odd"],
]);
const DEFAULT_TEST_BAUD = 115200;
const NAMES_LISTED = 50;
/** Without this line `pio test` has only built, and the board's old firmware would be judged. */
const SUITE_UPLOADED = {
  line: /^(?:Building & )?Uploading\.\.\.$/,
  otherwise:
    "`pio test` uploaded nothing. It skips a suite in test_ignore, and a platform with no uploader among its packages.",
};

/**
 * Builds one environment: `target`, else the last one named, else the only one in `default_envs` or in the file. The
 * console gets `monitor_speed`, `monitor_parity`, `monitor_dtr` and `monitor_rts`, and for a suite `test_speed`.
 */
export const platformio: Toolchain = {
  name: "platformio",
  marker: "platformio.ini",
  detect: (directory) => existsSync(join(directory, "platformio.ini")),
  open,
  checkInstalled: async () => installStatus(findPio(), INSTALL),
};

interface Choice {
  ini: PlatformioIni;
  /** Undefined when the project has several environments and prefers none. */
  name: string | undefined;
  builds: string;
  tests: string;
  memory: TargetMemory;
}

function open(directory: string): ProjectBackend {
  return {
    suites(target) {
      const choice = choose(directory, target);
      return existsSync(choice.tests) ? suitesOf(choice.tests, choice.ini, requireEnvironment(choice)) : [];
    },

    async artifacts(target, suite) {
      const { ini, name, builds } = choose(directory, target);
      if (!name) return {};
      const elf = newest(entriesOf(join(builds, name), /\.elf$/)) ?? join(builds, name, "firmware.elf");
      const types = flasherOf(ini, name) === "avrdude" ? ["hex", "bin"] : ["bin", "hex"];
      const images = types.map((type) => elf.replace(/elf$/, type));
      return {
        target: name,
        elf,
        image: images.find((image) => existsSync(image)) ?? images[0],
        flasher: flasherOf(ini, name),
        ...describedArtifacts(join(builds, name), ini.folder("packages_dir")),
        ...(suite
          ? { baud: baudOf(ini.get(`env:${name}`, "test_speed")) ?? DEFAULT_TEST_BAUD }
          : monitorSettings(ini, name)),
        runsOnHost: /^(?:platformio\/)?native\b(?!-)/.test(ini.get(`env:${name}`, "platform") ?? ""),
        addr2line: entriesOf(ini.folder("packages_dir"), /^toolchain-/).flatMap((toolchain) =>
          entriesOf(join(toolchain, "bin"), /addr2line(?:\.exe)?$/),
        ),
      };
    },

    async build({ target, suite, clean, compile }, runner) {
      const choice = choose(directory, target);
      const name = requireEnvironment(choice);
      const run = [requirePio(), "run", "-e", name];
      if (target) choice.memory.keep(target);
      if (clean) await runner.run([...run, "-t", clean === "full" ? "fullclean" : "clean"]);
      // With `targets = upload` in platformio.ini, a plain run would flash whichever board it finds.
      const hasDefaultTargets = choice.ini.list(`env:${name}`, "targets").length > 0;
      if (!compile) return;
      if (suite) await runner.run([...testCommand(name, suite), "--without-uploading"]);
      else await runner.run(hasDefaultTargets ? [...run, "-t", "buildprog"] : run);
      // No server that Benchwire drives debugs an AVR, so its builds are spared the question.
      if (flasherOf(choice.ini, name) !== "avrdude")
        await describeEnvironment(run, join(choice.builds, name), { cwd: directory, signal: runner.signal });
    },

    async upload(request, runner) {
      const choice = choose(directory, request.target);
      const name = requireEnvironment(choice);
      const { suite } = request;
      const upload = suite ? testCommand(name, suite) : [requirePio(), "run", "-e", name, "-t", "upload"];
      const byProbe = probeUpload(join(choice.builds, name), request);
      const proof = suite ? SUITE_UPLOADED : undefined;
      // `pio test` has none of these options.
      if (byProbe) return runner.run([...upload, ...(suite ? [] : byProbe.options)], { env: byProbe.env, proof });
      const port = portFor(flasherOf(choice.ini, name), request.port);
      await runner.run(port === NO_PORT ? upload : [...upload, "--upload-port", port], { proof });
    },
  };
}

/** Benchwire reads the results itself. Without -vv, the build's and the uploader's output is hidden. */
function testCommand(environment: string, suite: string): string[] {
  return [requirePio(), "test", "-e", environment, `--filter=${suite}`, "--without-testing", "-vv"];
}

function choose(directory: string, target: string | undefined): Choice {
  const ini = new PlatformioIni(directory);
  const defaults = [...new Set(ini.list("platformio", "default_envs"))];
  const memory = targetMemory(ini.folder("workspace_dir"), defaults.join());
  const recalled = memory.recall();
  const candidates = defaults.length > 0 ? defaults : ini.environments();
  const name =
    target ??
    ini.environments().find((environment) => environment === recalled) ??
    (candidates.length === 1 ? candidates[0] : undefined);
  return {
    ini,
    name,
    builds: ini.folder("build_dir"),
    tests: ini.folder("test_dir"),
    memory,
  };
}

/** Returns exactly one environment, because without `-e` PlatformIO uploads every one in turn. */
function requireEnvironment({ ini, name }: Choice): string {
  const names = ini.environments();
  if (name && names.includes(name)) return name;
  throw invalidArgument(
    name ? `platformio.ini has no environment ${name}.` : "platformio.ini does not single out one environment.",
    names.length > 0
      ? `Pass one as \`target\`: ${names.slice(0, NAMES_LISTED).join(", ")}.`
      : "Add an [env:NAME] section.",
  );
}

/** How `pio device monitor` would open the console. */
function monitorSettings(ini: PlatformioIni, name: string): Pick<Artifacts, "baud" | "parity" | "lineLevels"> {
  const option = (key: string): string | undefined => ini.get(`env:${name}`, `monitor_${key}`);
  const levels = ["dtr", "rts"].flatMap((line) =>
    /^[01]$/.test(option(line) ?? "") ? [[line, option(line) === "1"]] : [],
  );
  return {
    // Python takes 115_200 for a number.
    baud: baudOf(option("speed")?.replaceAll("_", "")) ?? DEFAULT_BAUD,
    parity: PARITIES.get(option("parity") ?? "N"),
    lineLevels: Object.fromEntries(levels),
  };
}

function flasherOf(ini: PlatformioIni, name: string): Flasher {
  const platform = ini.get(`env:${name}`, "platform") ?? "";
  if (/espressif/i.test(platform)) return "esptool";
  return /avr/i.test(platform) ? "avrdude" : "other";
}

/** The newest file. A project may name its ELF after its version, which leaves older ones beside it. */
function newest(paths: string[]): string | undefined {
  return paths.sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs)[0];
}

/** Also looks in the core folder, where the editor extension installs pio outside the PATH. */
function findPio(): string | undefined {
  const core = process.env.PLATFORMIO_CORE_DIR || usualCoreFolder();
  return firstProgram(["pio", "platformio", join(venvPrograms(join(core, "penv")), "pio")]);
}

function requirePio(): string {
  const pio = findPio();
  if (!pio) throw toolchainMissing("PlatformIO", INSTALL);
  return pio;
}

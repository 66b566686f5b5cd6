import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { invalidArgument } from "../../base/errors.ts";
import { type Flasher, NO_PORT, portFor } from "../flasher-arguments.ts";
import type { ProjectBackend, Toolchain } from "../toolchain.ts";
import { PlatformioIni, splitList } from "./platformio-ini.ts";
import { describedArtifacts, describeEnvironment, probeUpload } from "./platformio-probe.ts";
import { suitesOf } from "./platformio-suites.ts";
import { firstProgram, installStatus, toolchainMissing, venvPrograms } from "./programs.ts";
import { baudOf, entriesOf, type TargetMemory, targetMemory } from "./project-files.ts";

const INSTALL =
  "Install PlatformIO Core (`pipx install platformio`), and put `pio` on the PATH that Benchwire starts with.";
const DEFAULT_BAUD = 9600;
const DEFAULT_TEST_BAUD = 115200;
const NAMES_LISTED = 50;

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
        ...describedArtifacts(join(builds, name), join(coreFolder(), "packages")),
        baud: suite
          ? (baudOf(ini.get(`env:${name}`, "test_speed")) ?? DEFAULT_TEST_BAUD)
          : (baudOf(ini.get(`env:${name}`, "monitor_speed")) ?? DEFAULT_BAUD),
        addr2line: entriesOf(join(coreFolder(), "packages"), /^toolchain-/).flatMap((toolchain) =>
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
      // `pio test` has none of these options.
      if (byProbe) return runner.run([...upload, ...(suite ? [] : byProbe.options)], { env: byProbe.env });
      const port = portFor(flasherOf(choice.ini, name), request.port);
      await runner.run(port === NO_PORT ? upload : [...upload, "--upload-port", port]);
    },
  };
}

/** Benchwire reads the results itself. Without -vv, the build's and the uploader's output is hidden. */
function testCommand(environment: string, suite: string): string[] {
  return [requirePio(), "test", "-e", environment, `--filter=${suite}`, "--without-testing", "-vv"];
}

function choose(directory: string, target: string | undefined): Choice {
  const ini = new PlatformioIni(directory);
  const setting = (option: string): string | undefined =>
    process.env[`PLATFORMIO_${option.toUpperCase()}`] || ini.get("platformio", option);
  const folder = (option: string, usual: string): string =>
    resolve(directory, (setting(option) ?? usual).replace(/^~/, homedir()));

  const workspace = folder("workspace_dir", ".pio");
  const defaults = splitList(setting("default_envs"));
  const memory = targetMemory(workspace, defaults.join());
  const recalled = memory.recall();
  const candidates = defaults.length > 0 ? defaults : ini.environments();
  const name =
    target ??
    ini.environments().find((environment) => environment === recalled) ??
    (candidates.length === 1 ? candidates[0] : undefined);
  return {
    ini,
    name,
    builds: folder("build_dir", join(workspace, "build")),
    tests: folder("test_dir", "test"),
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

function flasherOf(ini: PlatformioIni, name: string): Flasher {
  const platform = ini.get(`env:${name}`, "platform") ?? "";
  if (/espressif/i.test(platform)) return "esptool";
  return /avr/i.test(platform) ? "avrdude" : "other";
}

/** The newest file. A project may name its ELF after its version, which leaves older ones beside it. */
function newest(paths: string[]): string | undefined {
  return paths.sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs)[0];
}

function coreFolder(): string {
  return process.env.PLATFORMIO_CORE_DIR ?? join(homedir(), ".platformio");
}

/** Also looks in the core folder, where the editor extension installs pio outside the PATH. */
function findPio(): string | undefined {
  return firstProgram(["pio", "platformio", join(venvPrograms(join(coreFolder(), "penv")), "pio")]);
}

function requirePio(): string {
  const pio = findPio();
  if (!pio) throw toolchainMissing("PlatformIO", INSTALL);
  return pio;
}

import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { BenchError } from "../../base/errors.ts";
import { runProgram } from "../../base/run-program.ts";
import { firstProgram, toolchainMissing, venvPrograms } from "./programs.ts";
import { entriesOf, readJson, readText } from "./project-files.ts";

export const INSTALL_IDF =
  "Install ESP-IDF with Espressif's Installation Manager (`eim install`), or clone it to ~/esp/esp-idf and run its install script. If it is elsewhere, set IDF_PATH in Benchwire's environment, or start the client from a shell that has run its export.sh or export.ps1.";

export interface IdfLauncher {
  /** The interpreter for idf.py. Absent if idf.py can be run directly. */
  python?: string;
  idfPy: string;
  env: NodeJS.ProcessEnv;
}

/** What a project says of the ESP-IDF that it was last configured with. */
export interface ConfiguredIdf {
  path?: string;
  version?: string;
}

export interface Installation {
  path: string;
  version: string | undefined;
  /** `compiler` is the program that the build will need. */
  launcher(compiler: string | undefined, signal: AbortSignal): Promise<IdfLauncher>;
  /** Has the next launcher activate the installation again, to find tools that were installed meanwhile. */
  deactivate(): void;
}

const eimRegistry = z.object({
  idfSelectedId: z.string().optional(),
  idfInstalled: z.array(
    z.object({ id: z.string(), path: z.string(), python: z.string(), activationScript: z.string() }),
  ),
});
type EimEntry = z.infer<typeof eimRegistry>["idfInstalled"][number];

const ACTIVATION_TIMEOUT_MS = 120_000;
const REASON_LENGTH = 1000;
const NO_PYTHON = "Its Python environment is missing.";
const windows = process.platform === "win32";
const activated = new Map<string, IdfLauncher>();

export function idfLocation(): string | undefined {
  return (fromEnvironment() ?? installations()[0])?.path;
}

/** The user's environment decides if it names an ESP-IDF. Otherwise the project keeps the version that it has. */
export function chooseIdf({ path, version }: ConfiguredIdf): Installation {
  const named = fromEnvironment();
  if (named) return named;
  const installed = installations(path);
  const [first] = installed;
  if (!first) throw toolchainMissing("ESP-IDF", INSTALL_IDF);
  if (!version) return first;

  // The user may have updated the project's own installation in place.
  const updated =
    first.path === path && (first.version ?? version).localeCompare(version, "en", { numeric: true }) >= 0;
  const chosen =
    installed.find((each) => each.version === version) ??
    (updated ? first : installed.find((each) => series(each.version) === series(version)));
  if (chosen) return chosen;
  throw new BenchError(
    "toolchain_missing",
    `This project is configured with ESP-IDF ${version}, and ${installed.map((each) => each.version ?? each.path).join(", ")} would rewrite its sdkconfig.`,
    `Install ${version}. If the user wants the other version, run its \`idf.py reconfigure\` in the project once, or set IDF_PATH in Benchwire's environment.`,
  );
}

/** MAJOR.MINOR of a version. */
function series(version: string | undefined): string | undefined {
  return version?.replace(/\.\d+$/, "");
}

/** Every activation sets these, but a client may not pass them on. The component manager crashes without the version. */
function identityOf(path: string): NodeJS.ProcessEnv {
  return { IDF_PATH: path, ESP_IDF_VERSION: series(versionAt(path)) ?? process.env.ESP_IDF_VERSION };
}

function fromEnvironment(): Installation | undefined {
  const inherited = inheritedLauncher();
  const { IDF_PATH } = process.env;
  if (!inherited) return IDF_PATH && existsSync(idfPyIn(IDF_PATH)) ? installationAt(IDF_PATH) : undefined;
  const beside = dirname(dirname(inherited.idfPy));
  const path = versionAt(beside) ? beside : (IDF_PATH ?? beside);
  const installation = installationAt(path);
  // Only the PATH of an activated shell has arrived, without the variables.
  if (!process.env.IDF_PYTHON_ENV_PATH && versionAt(beside) && (eimEntryOf(path) || ownPython(path)))
    return installation;
  const env = versionAt(path) ? identityOf(path) : {};
  return {
    ...installation,
    async launcher(compiler, signal) {
      // A compiler that was installed after the shell was activated is not on its PATH.
      const installedSince = compiler && !firstProgram([compiler]) && idfCompiler(compiler);
      return installedSince ? installation.launcher(compiler, signal) : { ...inherited, env };
    },
  };
}

/** Every ESP-IDF on this computer, `preferred` first. */
function installations(preferred?: string): Installation[] {
  const folders = [preferred ?? [], eimEntries().map(({ path }) => path), usualFolders()].flat();
  return [...new Set(folders)].filter((folder) => existsSync(idfPyIn(folder))).map(installationAt);
}

function installationAt(path: string): Installation {
  const version = versionAt(path);
  // An update in place brings other tools, so the version is part of the key.
  const key = `${version} ${path}`;
  return {
    path,
    version,
    deactivate: () => void activated.delete(key),
    async launcher(_, signal) {
      const launcher = activated.get(key) ?? (await activate(resolve(path), eimEntryOf(path), signal));
      activated.set(key, launcher);
      return launcher;
    },
  };
}

/** MAJOR.MINOR.PATCH, as the build writes it into the heading of sdkconfig. */
function versionAt(idfPath: string): string | undefined {
  const text = readText(join(idfPath, "tools", "cmake", "version.cmake"));
  const parts = ["MAJOR", "MINOR", "PATCH"].map((part) => RegExp(`IDF_VERSION_${part} +(\\d+)`).exec(text)?.[1]);
  return parts.every(Boolean) ? parts.join(".") : undefined;
}

function inheritedLauncher(): Omit<IdfLauncher, "env"> | undefined {
  const { IDF_PATH, IDF_PYTHON_ENV_PATH, PATH = "" } = process.env;
  // In a shell that EIM activated, idf.py is a function, which no program inherits.
  if (IDF_PATH && IDF_PYTHON_ENV_PATH && existsSync(idfPyIn(IDF_PATH))) {
    const programs = resolve(venvPrograms(IDF_PYTHON_ENV_PATH));
    const onPath = PATH.split(delimiter).some((folder) => resolve(folder) === programs);
    if (onPath) return { python: pythonIn(IDF_PYTHON_ENV_PATH), idfPy: idfPyIn(IDF_PATH) };
  }
  const idfPy = firstProgram(["idf.py"]);
  return idfPy ? { idfPy } : undefined;
}

/** The installations that Espressif's Installation Manager (EIM) knows, with the selected one first. */
function eimEntries(): EimEntry[] {
  const folder = windows ? "C:\\Espressif\\tools" : join(homedir(), ".espressif", "tools");
  const registry = readJson(join(folder, "eim_idf.json"), eimRegistry);
  const selected = (entry: EimEntry): number => Number(entry.id === registry?.idfSelectedId);
  return registry?.idfInstalled.sort((a, b) => selected(b) - selected(a)) ?? [];
}

function eimEntryOf(path: string): EimEntry | undefined {
  return eimEntries().find((each) => resolve(each.path) === resolve(path));
}

/** How to add a chip's tools to the ESP-IDF in `path`. */
export function installChipHint(path: string, chip: string): string {
  const how = eimEntryOf(path)
    ? "Add that target with Espressif's Installation Manager (`eim`)"
    : `Run \`${installScriptIn(path)} ${chip}\``;
  return `ESP-IDF's compiler for ${chip} is not installed. ${how}, then build again.`;
}

function installScriptIn(idfPath: string): string {
  return join(idfPath, windows ? "install.bat" : "install.sh");
}

function usualFolders(): string[] {
  const esp = join(homedir(), "esp");
  return [
    join(esp, "esp-idf"),
    ...entriesOf(esp, /^v\d/).map((version) => join(version, "esp-idf")),
    ...entriesOf(esp, /^esp-idf-/),
    join(homedir(), "esp-idf"),
    ...(windows ? entriesOf("C:\\Espressif\\frameworks", /^esp-idf/) : ["/opt/esp-idf", "/opt/esp/idf"]),
  ];
}

/** The folders that may hold what ESP-IDF's install script or the classic Windows installer has installed. */
function toolsRoots(): string[] {
  return [process.env.IDF_TOOLS_PATH || join(homedir(), ".espressif"), ...(windows ? ["C:\\Espressif"] : [])];
}

function systemPython(): string | undefined {
  return firstProgram([windows ? "python" : "python3"]);
}

/**
 * The Python that was installed for an ESP-IDF, and the tools folder that holds it. idf_tools.py names the environment
 * after the Python that runs it, so under any other Python it would not find that environment.
 */
function ownPython(idfPath: string): { python: string; root?: string } | undefined {
  const { IDF_PYTHON_ENV_PATH } = process.env;
  const name = RegExp(`^idf${series(versionAt(idfPath))}_py[\\d.]+_env$`);
  const found = IDF_PYTHON_ENV_PATH
    ? [{ python: pythonIn(IDF_PYTHON_ENV_PATH) }]
    : toolsRoots().flatMap((root) =>
        entriesOf(join(root, "python_env"), name).map((venv) => ({ python: pythonIn(venv), root })),
      );
  const working = found.filter(({ python }) => existsSync(python));
  // Among several, take the one that export.sh would: idf.py refuses a build folder that another has configured.
  const system = systemPython();
  return working.find(({ python }) => system && realpathSync(python) === realpathSync(system)) ?? working[0];
}

async function activate(path: string, entry: EimEntry | undefined, signal: AbortSignal): Promise<IdfLauncher> {
  const unusable = (reason: string): BenchError =>
    new BenchError(
      "toolchain_missing",
      `ESP-IDF in ${path} could not be activated: ${reason}`,
      entry
        ? "Repair or reinstall it with Espressif's Installation Manager (`eim`)."
        : `Run ${installScriptIn(path)}, then try again.`,
    );
  // Sourcing EIM's script would also change the user's selected version; with -e it only prints the variables.
  const shell = windows ? ["powershell", "-NoProfile", "-ExecutionPolicy", "Bypass", "-File"] : ["bash"];
  const own = entry ? undefined : ownPython(path);
  const interpreter = entry?.python ?? own?.python ?? systemPython();
  if (!interpreter) throw unusable(NO_PYTHON);
  const command = entry
    ? [...shell, entry.activationScript, "-e"]
    : [interpreter, join(path, "tools", "idf_tools.py"), "export", "--format", "key-value"];
  const env: NodeJS.ProcessEnv = { ...identityOf(path), ...(own?.root && { IDF_TOOLS_PATH: own.root }) };
  const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const { code, timedOut } = await runProgram({
    command,
    cwd: path,
    env: { ...env, PYTHONIOENCODING: "utf-8" },
    signal,
    timeoutMs: ACTIVATION_TIMEOUT_MS,
    onOutput: (bytes, stream) => output[stream].push(bytes),
  });
  if (timedOut) throw unusable(`It gave no answer in ${ACTIVATION_TIMEOUT_MS / 1000} s.`);
  if (code !== 0) throw unusable(Buffer.concat(output.stderr).toString().trim().slice(-REASON_LENGTH));
  const printed = Buffer.concat(output.stdout).toString();

  for (const [, name = "", value] of printed.matchAll(/^(\w+)=(.*)$/gm)) env[name] = value;
  const added = (env.PATH ?? "").split(delimiter).filter((folder) => !["", "$PATH", "%PATH%"].includes(folder));
  env.PATH = [...added, process.env.PATH].join(delimiter);

  const venv = env.IDF_PYTHON_ENV_PATH ?? process.env.IDF_PYTHON_ENV_PATH;
  const python = entry?.python ?? (venv && pythonIn(venv));
  if (!python || !existsSync(python)) throw unusable(NO_PYTHON);
  return { python, idfPy: idfPyIn(path), env };
}

/** The newest copy of a program that ESP-IDF's installers have put in their tools folder, or else the one on PATH. */
export function idfTool(program: string, tool: RegExp): string | undefined {
  // Each lies in tools/TOOL/VERSION/NAME/bin.
  const installed = toolsRoots()
    .flatMap((root) => entriesOf(join(root, "tools"), tool))
    .flatMap((folder) => entriesOf(folder, /^[^.]/))
    .flatMap((version) => entriesOf(version, /^[^.]/));
  return firstProgram([...installed.map((folder) => join(folder, "bin", program)), program]);
}

export function idfCompiler(program: string): string | undefined {
  return idfTool(program, /-elf$/);
}

function idfPyIn(idfPath: string): string {
  return join(idfPath, "tools", "idf.py");
}

function pythonIn(venv: string): string {
  return join(venvPrograms(venv), windows ? "python.exe" : "python");
}

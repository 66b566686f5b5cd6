import { accessSync, constants, existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { codeOf, messageOf } from "../../base/errors.ts";
import { findProgram, isFolder } from "../../base/find-program.ts";
import { VERSION } from "../../base/package-root.ts";
import { isTable } from "../../base/table.ts";
import { Bench } from "../../bench/bench.ts";
import { CONFIG_FILE, readConfig } from "../../bench/config.ts";
import { misnamedFile } from "../../bench/config-file.ts";
import type { BenchOptions } from "../../bench/options.ts";
import { listPorts } from "../../devices/discovery.ts";
import { defaultProfilesPath, readProfiles } from "../../devices/profiles/store.ts";
import { openProject } from "../../firmware/project.ts";
import type { Artifacts } from "../../firmware/toolchain.ts";
import { surveyToolchains } from "../../firmware/toolchains/table.ts";
import { holdersOf } from "../../transport/holders.ts";
import { accessProblem } from "../../transport/serial/open-errors.ts";
import { CLIENTS, type Client, SERVER_NAME } from "./clients.ts";
import { ClientConfigFile, valueAt } from "./config-file.ts";
import { type Finding, note, ok, problem } from "./finding.ts";
import { guardFindings } from "./guard-checks.ts";

/** One check of `doctor`. An error that it throws is reported as a problem. */
export type Check = () => Finding[] | Promise<Finding[]>;

const NATIVE_MODULES = ["@serialport/bindings-cpp", "koffi", "node-pty"];

function configPath(project: string, { config }: BenchOptions): string {
  return config === undefined ? join(project, CONFIG_FILE) : resolve(config);
}

export function installation(): Finding[] {
  const load = createRequire(import.meta.url);
  const broken = NATIVE_MODULES.flatMap((name) => {
    try {
      load(name);
      return [];
    } catch (error) {
      const cause = messageOf(error).split("\n")[0];
      return [problem(`${name} does not load: ${cause}`, "Install Benchwire again on this machine, with this Node.")];
    }
  });
  const versions = ok(`Benchwire ${VERSION} on Node ${process.versions.node}, ${process.platform} ${process.arch}`);
  return [versions, ...(broken.length > 0 ? broken : [ok("The modules for serial ports and terminals load")])];
}

function stateFinding(stateDir: string): Finding {
  let existing = stateDir;
  while (!existsSync(existing) && existing !== dirname(existing)) existing = dirname(existing);
  try {
    if (!isFolder(existing)) throw new Error(`${existing} is not a folder`);
    accessSync(existing, constants.W_OK | constants.X_OK);
    return ok(`Journals are kept in ${stateDir}`);
  } catch (error) {
    return problem(`Journals cannot be kept in ${stateDir}: ${messageOf(error)}`, "Mend that, or give --state-dir.");
  }
}

/** Checks the flags and benchwire.toml by creating a bench, which opens nothing. */
export async function configuration(project: string, options: BenchOptions): Promise<Finding[]> {
  const bench = new Bench(options, { checkOnly: true });
  const { stateDir, policy, configError } = bench.workspace;
  const config = bench.config.current;
  if (configError) throw configError;
  const path = configPath(project, options);
  const unread = misnamedFile(path);
  return [
    ok(existsSync(path) ? `${path} is valid` : `No ${path}, which is optional`),
    ...(unread ? [note(`${unread} is not read`, `Move what it has into ${path}.`)] : []),
    ...(await guardFindings(policy.guards, config.qemu ?? {}, project)),
    stateFinding(stateDir),
  ];
}

export function profiles({ profilesPath }: BenchOptions): Finding[] {
  const path = resolve(profilesPath ?? defaultProfilesPath());
  return [ok(`Profiles: ${readProfiles(path).length} in ${path}`)];
}

export async function ports(): Promise<Finding[]> {
  const attached = await listPorts();
  if (attached.length === 0) {
    return [note("No serial port is attached", "Check that the cable carries data. sim://uno needs no hardware.")];
  }
  const holders = await holdersOf(attached.map(({ port }) => port));
  const findings = attached.map(async ({ port, board, description, transport }) => {
    const named = `${port}: ${board ?? description}`;
    const denied = await accessProblem(port);
    // Most machines have a built-in port that nobody means to use.
    if (denied) return (transport === "usb" ? problem : note)(named, denied);
    const users = holders.get(port)?.map(({ command, pid }) => `${command} (pid ${pid})`) ?? [];
    if (users.length === 0) return ok(named);
    return note(
      `${named}, in use by ${users.join(", ")}`,
      "Unless that is Benchwire, close it before opening the port.",
    );
  });
  return Promise.all(findings);
}

async function projectToolchain(
  project: string,
  options: BenchOptions,
): Promise<{ toolchain?: { name: string; built: Artifacts }; programs: string[] }> {
  try {
    const section = readConfig(configPath(project, options))?.firmware;
    const opened = openProject(project, { section, stateDir: project });
    const toolchain = { name: opened.toolchain, built: await opened.artifacts() };
    const programs = [section?.build, section?.clean, section?.flash].flatMap((command) => command?.slice(0, 1) ?? []);
    return { toolchain, programs: [...new Set(programs)].filter((program) => !program.includes("{target}")) };
  } catch (error) {
    // The configuration check reports a mistake in the file.
    if (codeOf(error) === "project_not_found" || codeOf(error) === "invalid_config") return { programs: [] };
    throw error;
  }
}

export async function toolchains(project: string, options: BenchOptions): Promise<Finding[]> {
  const { toolchain, programs } = await projectToolchain(project, options);
  const surveyed = (await surveyToolchains(toolchain)).map(({ name, found, detail, hint }) => {
    if (name !== toolchain?.name)
      return found ? ok(`${name}: ${detail}`) : note(`${name}: not found, and not needed here`);
    const used = `${name}, which this project uses`;
    return found ? ok(`${used}: ${detail}`) : problem(`${used}: ${detail}`, hint);
  });
  const commands = programs.map((program) => {
    const path = findProgram(program, { cwd: project });
    const used = `${program}, which [firmware] runs`;
    return path ? ok(`${used}: ${path}`) : problem(`${used}: not found`, "Install it, or put it on PATH.");
  });
  return [...surveyed, ...commands];
}

function clientFindings({ name, title, file, format, strictJson, servers }: Client, project: string): Finding[] {
  const path = file(project);
  let entry: unknown;
  try {
    const { text } = new ClientConfigFile(path);
    entry = valueAt(format.parse(text), [servers, SERVER_NAME]);
    if (entry && strictJson) JSON.parse(text);
  } catch (error) {
    const cause = messageOf(error instanceof Error && error.cause ? error.cause : error);
    const remedy = `Correct the file.${strictJson ? " It may have no comments or trailing commas." : ""}`;
    return [problem(`${title}: ${path} cannot be read: ${cause}`, remedy)];
  }
  if (!isTable(entry)) return [];
  const { command, args } = entry;
  // A bare name is looked up on the client's PATH, which may not be this one.
  const gone = [command, Array.isArray(args) ? args[0] : undefined].find(
    (word) => typeof word === "string" && isAbsolute(word) && !word.includes("${") && !existsSync(word),
  );
  if (gone === undefined) return [ok(`${title}: set up in ${path}`)];
  const remedy = `Run \`benchwire init ${name} --force\`, with any flags that the entry has.`;
  return [problem(`${title}: ${path} names ${gone}, which does not exist`, remedy)];
}

export function clients(project: string): Finding[] {
  const findings = CLIENTS.flatMap((client) => clientFindings(client, project));
  if (findings.length > 0) return findings;
  return [note("No client has Benchwire in the files that init writes", "Run `benchwire init CLIENT` in the project.")];
}

import { access, constants } from "node:fs/promises";
import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { BenchError, codeOf, reportOf } from "../../base/errors.ts";
import { findProgram } from "../../base/find-program.ts";
import { runProgram } from "../../base/run-program.ts";
import { Bench } from "../../bench/bench.ts";
import type { Config } from "../../bench/config.ts";
import type { BenchOptions } from "../../bench/options.ts";
import { projectState } from "../../bench/places.ts";
import { findGdb, INSTALL_GDB_HINT } from "../../board/gdb/find-gdb.ts";
import { probeSettingsOf, sameSerial } from "../../board/probe/choice.ts";
import { findJlinkServer, JLINK } from "../../board/probe/jlink.ts";
import { PYOCD } from "../../board/probe/pyocd.ts";
import { OLDEST_QEMU } from "../../board/qemu/qmp.ts";
import { listProbes, type ProbeInfo, seesAllProbes } from "../../devices/probes.ts";
import type { ProbeSection, ProbeSettings } from "../../firmware/probe-settings.ts";
import { openProject } from "../../firmware/project.ts";
import { type Holder, holdersOf } from "../../transport/holders.ts";
import { type Finding, note, ok, problem } from "./finding.ts";

interface Program {
  title: string;
  path: string | undefined;
  /** What needs it, if anything does: a table of benchwire.toml, or the toolchain's probe. */
  usedBy: string | undefined;
  /** The lowest major version that works. */
  oldest?: number;
  /** False for a program that the project names, or that has no `--version`: doctor runs neither. */
  askVersion: boolean;
  installHint: string;
}

const TOOLCHAIN_PROBE = "the toolchain's probe";
const VERSION_TIMEOUT_MS = 20_000;
const QEMU_ARCHITECTURES = ["arm", "aarch64", "riscv32", "riscv64"];

const usbId = (id = 0): string => id.toString(16).padStart(4, "0");

/** Empty if a flag or the file has a mistake, which the configuration check reports. */
export function usableConfig(options: BenchOptions): Config {
  try {
    return new Bench(options, { checkOnly: true }).config.current;
  } catch {
    return {};
  }
}

async function probeFinding(probe: ProbeInfo, holders: Holder[]): Promise<Finding> {
  const { name, serial_number, ports, node, vid, pid } = probe;
  const named = `${name} ${serial_number ?? "with no serial number"}, ${ports.join(", ") || "no serial port"}`;
  if (node && (await access(node, constants.R_OK | constants.W_OK).catch(codeOf)) === "EACCES") {
    const rule = `ATTRS{idVendor}=="${usbId(vid)}", ATTRS{idProduct}=="${usbId(pid)}", MODE="660", GROUP="plugdev", TAG+="uaccess"`;
    // A board such as an ESP32-C3 is a probe too, and is usually flashed through its serial port.
    return (ports.length > 0 ? note : problem)(
      `${named}: you may not open ${node}`,
      `Put this line in /etc/udev/rules.d/60-probe.rules, and plug the probe in again:\n${rule}`,
    );
  }
  if (holders.length === 0) return ok(named);
  const users = holders.map(({ command, pid }) => `${command} (pid ${pid})`).join(", ");
  return note(`${named}, in use by ${users}`, "Unless Benchwire started that, end it before flashing.");
}

/** Lists the attached debug probes without opening any. */
export async function probes({ probe: sections = [] }: Config): Promise<Finding[]> {
  const attached = await listProbes();
  const holders = await holdersOf(attached.flatMap(({ node }) => node ?? []));
  const found = await Promise.all(attached.map((probe) => probeFinding(probe, holders.get(probe.node ?? "") ?? [])));
  const unseen = seesAllProbes() ? undefined : "Only probes that have a serial port can be seen on this system.";
  const absent = sections
    .flatMap(({ serial_number }) => serial_number ?? [])
    .filter((wanted) => !attached.some(({ serial_number }) => sameSerial(serial_number, wanted)))
    .map((wanted) =>
      note(`[probe] names ${wanted}, which is not attached`, unseen ?? "Plug it in, or correct serial_number."),
    );
  return [...(found.length > 0 ? found : [note("No debug probe is attached", unseen)]), ...absent];
}

async function programFinding(
  { title, path, usedBy, oldest = 0, askVersion, installHint }: Program,
  cwd: string,
): Promise<Finding> {
  const named = usedBy ? `${title}, which ${usedBy} uses` : title;
  // A toolchain describes a probe also for a board that is only ever flashed through its serial port.
  const lacking = usedBy && usedBy !== TOOLCHAIN_PROBE ? problem : note;
  if (!path) return lacking(`${named}: not found`, usedBy && installHint);
  if (!askVersion) return ok(`${named}: ${path}`);
  let output = "";
  const onOutput = (bytes: Buffer): void => {
    output += bytes;
  };
  const failure = await runProgram({ command: [path, "--version"], cwd, timeoutMs: VERSION_TIMEOUT_MS, onOutput }).then(
    ({ code }) => (code === 0 ? undefined : (output.trim().split("\n").at(-1) ?? "")),
    (error: unknown) => reportOf(error).message,
  );
  if (failure !== undefined) return lacking(`${named}: ${path} does not run: ${failure}`, installHint);
  const version = /\d+\.\d+[\w.+-]*/.exec(output)?.[0];
  const found = `${named}: ${version ?? "version unknown"} at ${path}`;
  if (version && Number.parseInt(version, 10) < oldest)
    return lacking(`${found} is too old`, `Install ${oldest}.0 or later.`);
  return ok(found);
}

function serverPrograms(sections: readonly ProbeSection[], user: string, cwd: string): Program[] {
  const known = [
    {
      name: "openocd",
      title: "OpenOCD",
      installHint: `Install OpenOCD, or give its path as ${EXAMPLE_LINES.openocd}.`,
    },
    { name: "pyocd", ...PYOCD },
    { name: "jlink", ...JLINK },
  ].flatMap(({ name, title, installHint }): Program[] => {
    const users = sections.filter(({ server = "openocd", address }) => server === name && !address);
    return [...new Set(users.length > 0 ? users.map(({ program }) => program) : [undefined])].map((program) => ({
      title,
      path: name === "jlink" && !program ? findJlinkServer(cwd) : findProgram(program ?? name, { cwd }),
      usedBy: users.length > 0 ? user : undefined,
      askVersion: name !== "jlink" && !program,
      installHint,
    }));
  });
  const commands = sections.flatMap(({ server }) => (Array.isArray(server) ? server.slice(0, 1) : []));
  return [
    ...known,
    ...commands.map((title) => ({
      title,
      path: findProgram(title, { cwd }),
      usedBy: user,
      askVersion: false,
      installHint: "Install it, or correct `server` under [probe].",
    })),
  ];
}

async function gdbPrograms(sections: readonly ProbeSection[], user: string, cwd: string): Promise<Program[]> {
  const users = sections.filter(
    ({ server, address, gdb }) => gdb || address || server === "jlink" || Array.isArray(server),
  );
  const names = new Set(users.length > 0 ? users.map(({ gdb }) => gdb) : [undefined]);
  return Promise.all(
    [...names].map(async (configured) => ({
      title: "gdb",
      path: await findGdb({ cwd, configured }).catch(() => undefined),
      usedBy: users.length > 0 ? user : undefined,
      askVersion: !configured,
      installHint: INSTALL_GDB_HINT,
    })),
  );
}

function qemuPrograms({ qemu }: Config, cwd: string): Program[] {
  const names = qemu?.program ? [qemu.program] : QEMU_ARCHITECTURES.map((each) => `qemu-system-${each}`);
  const installed = names.filter((name) => findProgram(name, { cwd }));
  return (installed.length > 0 ? installed : [undefined]).map((name) => ({
    title: "QEMU",
    path: name && findProgram(name, { cwd }),
    usedBy: qemu && "[qemu]",
    oldest: OLDEST_QEMU,
    askVersion: !qemu?.program,
    installHint: `Install qemu-system-arm or qemu-system-misc, or set ${EXAMPLE_LINES.qemu}.`,
  }));
}

/** What the project's last build says of its probe. A project that cannot be read is reported by another check. */
async function describedProbe(
  { firmware }: Config,
  project: string,
  options: BenchOptions,
): Promise<ProbeSettings | undefined> {
  try {
    const stateDir = projectState(project, { root: options.stateDir }).folder;
    return (await openProject(project, { section: firmware, stateDir }).artifacts()).probe;
  } catch (error) {
    if (!(error instanceof BenchError)) throw error;
    return undefined;
  }
}

export async function debugPrograms(config: Config, cwd: string, options: BenchOptions): Promise<Finding[]> {
  const described = await describedProbe(config, cwd, options);
  const sections =
    config.probe?.map((section) => probeSettingsOf(section, described)) ?? (described ? [described] : []);
  const user = config.probe ? "[probe]" : TOOLCHAIN_PROBE;
  const programs = [
    ...serverPrograms(sections, user, cwd),
    ...(await gdbPrograms(sections, user, cwd)),
    ...qemuPrograms(config, cwd),
  ];
  return Promise.all(programs.map((program) => programFinding(program, cwd)));
}

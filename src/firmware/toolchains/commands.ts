import { basename, resolve } from "node:path";
import { EXAMPLE_LINES, EXAMPLE_TABLES } from "../../base/config-examples.ts";
import { invalidArgument, unsupported } from "../../base/errors.ts";
import type { BuildMemory } from "../build-memory.ts";
import { checkPort, checkProbeSerial, type Flasher, portFor } from "../flasher-arguments.ts";
import type { FirmwareSection } from "../section.ts";
import { type Artifacts, type ProjectBackend, requireElf, type UploadRequest } from "../toolchain.ts";
import { builtFirmware, hexBeside } from "./firmware-elf.ts";
import { buildAndFindElf } from "./make.ts";
import { hasTwinProbe, jlinkSerial, refuseTwinProbes } from "./probe-selection.ts";

export interface ResetCommand {
  cwd: string;
  usesPort: boolean;
  /** The value of `{serial_number}`, if the command has it. Throws if the command could reset another probe's board. */
  serialFor(probeSerial: string | undefined): Promise<string | undefined>;
  words(port: string, target: string | undefined, serialNumber: string | undefined): string[];
}

const PLACEHOLDER_HINTS = {
  port: "Use {port} only in `flash` and `reset`.",
  elf: "Use {elf} only in `flash`.",
  serial_number: `Use {serial_number} only in \`flash\` and \`reset\`. Name the probe's own serial port, or set ${EXAMPLE_LINES.serialNumber}.`,
  target: `Pass \`target\`, or set ${EXAMPLE_LINES.target}.`,
};
type Placeholder = keyof typeof PLACEHOLDER_HINTS;

/** Flashers that take the first probe they find. */
const PROBE_FLASHER = /^(?:openocd|st-flash|pyocd|JLink(?:Exe)?|nrfjprog|probe-rs|STM32_Programmer_CLI)(?:\.exe)?$/i;

const namesPort = (command: string[]): boolean => command.some((word) => word.includes("{port}"));

function serialFor(
  command: string[],
  request: Pick<UploadRequest, "probeSerial" | "hasTwinProbe">,
): string | undefined {
  const { probeSerial } = request;
  if (!probeSerial) return undefined;
  if (command.some((word) => word.includes("{serial_number}"))) return checkProbeSerial(probeSerial);
  const program = basename(command[0] ?? "");
  if (PROBE_FLASHER.test(program) && !command.join().includes(jlinkSerial(probeSerial)))
    refuseTwinProbes(program, request);
  return undefined;
}

export function resetCommandOf(cwd: string, section: FirmwareSection): ResetCommand | undefined {
  const { reset } = section;
  if (!reset) return undefined;
  const usesPort = namesPort(reset);
  return {
    cwd,
    usesPort,
    serialFor: async (probeSerial) => serialFor(reset, { probeSerial, hasTwinProbe: await hasTwinProbe(probeSerial) }),
    words(port, target = section.target, serial_number) {
      if (usesPort) checkPort(port, reset);
      const values = { target, serial_number, port: usesPort ? portFor(flasherOf(reset), port) : undefined };
      return reset.map((word) => fill(word, values));
    },
  };
}

/** The project that a `[firmware]` section describes. What the section leaves out comes from `detected`, if given. */
export function openCommands(
  directory: string,
  section: FirmwareSection,
  memory: BuildMemory,
  detected?: ProjectBackend,
): Required<ProjectBackend> {
  const pathOf = (template: string | undefined, target: string | undefined): string | undefined =>
    template === undefined || (target === undefined && template.includes("{target}"))
      ? undefined
      : resolve(directory, fill(template, { target }));
  const findsElf = section.build !== undefined && section.elf === undefined;

  const artifacts = async (requested: string | undefined, suite?: string): Promise<Artifacts> => {
    const found: Artifacts =
      (await detected?.artifacts(requested, suite)) ?? (findsElf ? await builtFirmware(directory, memory) : {});
    const target = found.target ?? requested;
    const { addr2line, flash } = section;
    const program = addr2line && /[\\/]/.test(addr2line) ? pathOf(addr2line, target) : addr2line;
    const elf = pathOf(section.elf, target);
    return {
      ...found,
      target,
      ...(section.elf && { elf, elfCandidates: undefined, image: elf && hexBeside(elf) }),
      ...(section.image && { image: pathOf(section.image, target) }),
      ...(section.svd && { svd: pathOf(section.svd, target) }),
      ...(section.baud && { baud: section.baud }),
      // A command without {port} may still name the port itself, or look for one.
      ...(flash && { flashUsesPort: namesPort(flash) || undefined, flasher: flasherOf(flash) }),
      ...(!flash && !detected?.upload && { flashUsesPort: false }),
      ...(program && { addr2line: [program.replaceAll("{target}", target ?? "")] }),
    };
  };

  return {
    artifacts,

    suites: (target) => detected?.suites?.(target) ?? [],

    async build(request, runner) {
      const { target, clean, compile } = request;
      if (clean && !section.clean && !detected)
        throw unsupported("This project has no `clean` command.", `Add one, such as ${EXAMPLE_LINES.clean}.`);
      const [cleaning, building] = [clean && section.clean, compile && section.build].map((command) =>
        command ? command.map((word) => fill(word, { target })) : undefined,
      );
      if (cleaning) await runner.run(cleaning);
      if (building) await (findsElf ? buildAndFindElf(building, directory, memory, runner) : runner.run(building));
      await detected?.build({ ...request, clean: cleaning ? undefined : clean }, runner);
    },

    async upload(request, runner) {
      const { flash } = section;
      if (!flash && detected?.upload) return detected.upload(request, runner);
      if (!flash) {
        throw unsupported(
          "This project has no `flash` command and no debug probe.",
          `Add a command, such as ${EXAMPLE_LINES.flash}, or describe the probe there:\n${EXAMPLE_TABLES.probe}`,
        );
      }
      const { target, port } = request;
      const serial_number = serialFor(flash, request);
      const elf = flash.some((word) => word.includes("{elf}")) ? requireElf(await artifacts(target)) : undefined;
      const values = {
        target,
        elf,
        serial_number,
        port: portFor(flasherOf(flash), port),
      };
      await runner.run(flash.map((word) => fill(word, values)));
    },
  };
}

function fill(template: string, values: Partial<Record<Placeholder, string>>): string {
  return template.replace(/\{(port|target|elf|serial_number)\}/g, (_, name: Placeholder) => {
    const value = values[name];
    if (value !== undefined) return value;
    throw invalidArgument(
      `[firmware] in benchwire.toml uses {${name}} in ${JSON.stringify(template)}, and there is no ${name} to put there.`,
      PLACEHOLDER_HINTS[name],
    );
  });
}

function flasherOf(command: string[]): Flasher {
  const runs = (program: RegExp): boolean => command.some((word) => program.test(word));
  if (runs(/(?:^|[\\/])avrdude(?:\.exe)?$/i)) return "avrdude";
  return runs(/(?:^|[\\/])(?:esptool(?:\.py|\.exe)?|idf\.py)$/i) ? "esptool" : "other";
}

import { EXAMPLE_LINES } from "../../base/config-examples.ts";
// Which of QEMU's programs has a machine, and how to ask it to run an image.
import { BenchError, unsupported } from "../../base/errors.ts";
import { findProgram } from "../../base/find-program.ts";
import { nearestName } from "../../base/nearest.ts";
import { runProgram } from "../../base/run-program.ts";
import type { Architecture, Image } from "./image.ts";
import type { QemuSettings } from "./section.ts";

/** For each architecture, its package on Debian and Ubuntu, and machines to suggest. */
const ARCHITECTURES: Record<Architecture, { title: string; debian: string; usual: string }> = {
  arm: {
    title: "32-bit Arm",
    debian: "qemu-system-arm",
    usual: "mps2-an385, lm3s6965evb, stm32vldiscovery or microbit",
  },
  aarch64: { title: "64-bit Arm", debian: "qemu-system-arm", usual: "virt or raspi3b" },
  riscv32: { title: "32-bit RISC-V", debian: "qemu-system-misc", usual: "virt or sifive_e" },
  riscv64: { title: "64-bit RISC-V", debian: "qemu-system-misc", usual: "virt or sifive_u" },
};
const LIST_TIMEOUT_MS = 20_000;
/** Where QEMU's RISC-V machines start a program, and where their OpenSBI does. */
const RISCV_RAM = 0x8000_0000n;
const AFTER_OPENSBI = { riscv32: 0x8040_0000n, riscv64: 0x8020_0000n };

const programFor = (architecture: string): string => `qemu-system-${architecture}`;

export function commandFor(machine: string, image: Image, { program, args = [] }: QemuSettings): string[] {
  const { architecture, path, entry, segments } = image;
  if (!architecture && !program) {
    throw unsupported(
      `${image.name} is built for ${image.processor}, and qemu:// runs Arm and RISC-V.`,
      `Build it with a cross-compiler, or set ${EXAMPLE_LINES.qemu}. sim://uno runs AVR firmware.`,
    );
  }
  let load = ["-kernel", path];
  // The default processor of `virt` is a 32-bit one in both programs.
  if (architecture === "aarch64" && machine.startsWith("virt")) load.push("-cpu", "max");
  if ((architecture === "riscv32" || architecture === "riscv64") && entry !== AFTER_OPENSBI[architecture]) {
    // With -kernel the boot ROM jumps to the machine's own fixed address, whatever the ELF's entry.
    if (!segments.some(({ address }) => address === RISCV_RAM))
      load = ["-device", `loader,cpu-num=0,file=${path.replaceAll(",", ",,")}`];
    load.push("-bios", "none");
  }
  return [program ?? programFor(architecture ?? ""), "-machine", machine, ...load, ...args];
}

/** Undefined if the program is not installed. */
async function machinesOf(program: string, cwd: string): Promise<string[] | undefined> {
  if (!findProgram(program, { cwd })) return undefined;
  let text = "";
  const onOutput = (bytes: Buffer, stream: string): void => {
    if (stream === "stdout") text += bytes.toString();
  };
  await runProgram({ command: [program, "-machine", "help"], cwd, timeoutMs: LIST_TIMEOUT_MS, onOutput });
  return text.match(/(?<=\n)\S+/g) ?? [];
}

/** Those of every QEMU that is installed. */
export async function installedMachines({ program }: QemuSettings, cwd: string): Promise<string[]> {
  const programs = program ? [program] : Object.keys(ARCHITECTURES).map(programFor);
  const lists = await Promise.all(programs.map((each) => machinesOf(each, cwd)));
  return [...new Set(lists.flatMap((machines) => machines ?? []))];
}

function missing(program: string, architecture: Architecture | undefined): BenchError {
  const debian = architecture ? ARCHITECTURES[architecture].debian : "qemu-system-arm or qemu-system-misc";
  return new BenchError(
    "toolchain_missing",
    `QEMU is needed, and ${program} was not found.`,
    `Install it (apt: ${debian}; Homebrew and MSYS2: qemu), or set ${EXAMPLE_LINES.qemu}.`,
  );
}

/** Throws unless an installed QEMU has this machine, and for the image's architecture if there is one. */
export async function checkMachine(
  machine: string,
  image: Image | undefined,
  { program }: QemuSettings,
  cwd: string,
): Promise<void> {
  const architecture = image?.architecture;
  const wanted = program ?? (architecture && programFor(architecture));
  const own = wanted ? await machinesOf(wanted, cwd) : undefined;
  if (own?.includes(machine)) return;
  const known: string[] = [];
  for (const [other, { title }] of program ? [] : Object.entries(ARCHITECTURES)) {
    const machines = other === architecture ? [] : ((await machinesOf(programFor(other), cwd)) ?? []);
    known.push(...machines);
    if (!machines.includes(machine)) continue;
    if (!image || !architecture) return;
    // Every architecture has a `virt`, so that name proves no mistake.
    if (!own && ARCHITECTURES[architecture].usual.includes(machine)) break;
    throw new BenchError(
      "invalid_image",
      `${image.name} is built for ${ARCHITECTURES[architecture].title}, and ${machine} is a ${title} machine.`,
      `Build it for that machine, or name one such as ${ARCHITECTURES[architecture].usual}.`,
    );
  }
  if (wanted ? !own : known.length === 0) throw missing(wanted ?? programFor("arm"), architecture);
  const nearest = nearestName(machine, own ?? known);
  throw new BenchError(
    "port_not_found",
    `${wanted ?? "The installed QEMU"} has no machine "${machine}".${nearest ? ` Did you mean qemu://${nearest}?` : ""}`,
    `\`${wanted ?? programFor("arm")} -machine help\` lists them.${wanted ? "" : ` RISC-V machines need ${programFor("riscv32")} or ${programFor("riscv64")}.`}`,
  );
}

import { execFileSync } from "node:child_process";
import { join, resolve } from "node:path";
import { freePort } from "./rigs.ts";
import { type RigProcess, startProcess, tempDir } from "./scratch.ts";

/** The benchmarks bundle this file, so it cannot find the rigs from its own URL. */
const rigFile = (name: string): string => resolve("test/rigs", name);

/** The command that builds test/rigs/cm-demo.c for the rig's STM32F100. Later flags win. */
export function demoCommand(elf: string, banner = "demo boot", ...flags: string[]): string[] {
  const chip = ["-mcpu=cortex-m3", "-mthumb", "-DSTM32", "-Wl,-Ttext=0x08000000", "-T", rigFile("cm-demo.ld")];
  const source = ["-Os", "-g", "-nostdlib", `-DBANNER="${banner}"`, rigFile("cm-demo.c")];
  return ["arm-none-eabi-gcc", ...chip, ...source, ...flags, "-o", elf];
}

export function buildDemo(elf = join(tempDir(), "demo.elf"), banner?: string, ...flags: string[]): string {
  const [program, ...args] = demoCommand(elf, banner, ...flags);
  execFileSync(program as string, args);
  return elf;
}

export interface ProbeRig {
  /** The chip's UART, as a tcp:// port. */
  uart: string;
  /** What `[probe]` needs to reach the chip. */
  settings: { server: "openocd"; commands: string[]; config: string[] };
  /** The same as lines of benchwire.toml, without the table's header. */
  toml: string;
  /** OpenOCD by itself, as a project's own flasher would run it. */
  openocd(script: string): string[];
  /** Pulls the probe's cable, and plugs it back in. The chip runs on. */
  unplug(): Promise<void>;
  plug(): Promise<void>;
  stop(): Promise<void>;
}

/**
 * An STM32F100 in QEMU behind the stand-in probe, for real OpenOCD. Its flash is blank unless `elf` is given, and is
 * written at 1.2 kB/s.
 */
export async function startProbeRig(elf?: string): Promise<ProbeRig> {
  const [stub, uart] = [await freePort(), await freePort()];
  const qemu = startProcess([
    "qemu-system-arm",
    ...["-M", "stm32vldiscovery", "-nic", "none", "-display", "none", "-monitor", "stdio", "-S"],
    ...["-serial", `tcp:127.0.0.1:${uart},server=on,wait=off,nodelay=on`, "-gdb", `tcp:127.0.0.1:${stub}`],
  ]);
  // The monitor answers only once the stub listens.
  qemu.child.stdin.write("info status\n");
  await qemu.until((output) => output.includes("VM status"));

  let port = 0;
  let probe: RigProcess;
  const plug = async (image?: string): Promise<void> => {
    probe = startProcess([
      process.execPath,
      rigFile("jtag-probe.mjs"),
      `${port}`,
      `${stub}`,
      ...(image ? [image] : []),
    ]);
    await probe.until((output) => {
      port = Number(/listening on (\d+)\n/.exec(output)?.[1] ?? port);
      return /listening on \d+\n/.test(output);
    });
  };
  await plug(elf && binaryOf(elf));

  const commands = [`set PROBE_PORT ${port}`];
  const config = [rigFile("jtag-probe.cfg"), "target/stm32f1x.cfg"];
  return {
    uart: `tcp://127.0.0.1:${uart}`,
    settings: { server: "openocd", commands, config },
    toml: `commands = ${JSON.stringify(commands)}\nconfig = ${JSON.stringify(config)}\n`,
    openocd: (script) => [
      ...["openocd", "-c", `${commands[0]}; gdb_port disabled; tcl_port disabled; telnet_port disabled`],
      ...[...config.flatMap((file) => ["-f", file]), "-c", script],
    ],
    unplug: () => probe.stop(),
    plug: () => plug(),
    stop: () => probe.stop().then(qemu.stop),
  };
}

function binaryOf(elf: string): string {
  const binary = join(tempDir(), "flash.bin");
  execFileSync("arm-none-eabi-objcopy", ["-O", "binary", elf, binary]);
  return binary;
}

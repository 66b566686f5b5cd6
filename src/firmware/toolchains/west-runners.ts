import { existsSync } from "node:fs";
import { join } from "node:path";
import { checkProbeSerial, type Flasher, portFor } from "../flasher-arguments.ts";
import { PROBE_SERVER_NAMES, type ProbeSettings } from "../probe-settings.ts";
import type { Runner, UploadRequest } from "../toolchain.ts";
import { isJlinkSerial, jlinkSerial, openocdSerialCommand, refuseTwinProbes } from "./probe-selection.ts";
import { readYaml, type Yaml } from "./project-files.ts";

/** The runners that flash over a serial port, and how each is told which. */
const PORT_OPTIONS = new Map([
  ["esp32", "--esp-device"],
  ["bossac", "--bossac-port"],
  ["stm32flash", "--device"],
]);

/** How each runner is told its probe, as Zephyr's own test runner does it. */
const PROBE_OPTIONS = new Map<string, (serial: string, request: UploadRequest) => string>([
  ["jlink", (serial) => `--dev-id=${jlinkSerial(serial)}`],
  ["nrfjprog", (serial) => `--dev-id=${jlinkSerial(serial)}`],
  ["nrfutil", (serial) => `--dev-id=${jlinkSerial(serial)}`],
  ["silabs_commander", (serial) => `--dev-id=${jlinkSerial(serial)}`],
  ["pyocd", (serial) => `--dev-id=${isJlinkSerial(serial) ? jlinkSerial(serial) : serial}`],
  ["linkserver", (serial) => `--probe=${serial}`],
  ["stm32cubeprogrammer", (serial) => `--tool-opt=sn=${serial}`],
  // The runner's own --serial only sets a variable, which many boards' openocd.cfg ignore.
  ["openocd", (serial, request) => `--cmd-pre-init=${openocdSerialCommand(serial, request)}`],
]);

/** These reach a bootloader over USB, or no hardware at all. */
const WITHOUT_PROBE = new Set(["dfu-util", "uf2", "teensy", "wchisp", "native", "qemu", "renode"]);

/** What a Zephyr build says of its board's flashers and debug servers, in runners.yaml. */
export class WestRunners {
  private readonly yaml: Yaml;

  constructor(imageFolder: string) {
    this.yaml = readYaml(join(imageFolder, "zephyr", "runners.yaml"));
  }

  get flashUsesPort(): boolean {
    return PORT_OPTIONS.has(this.flasher ?? "");
  }

  /** The program behind the flash runner. */
  get flashProgram(): Flasher {
    return this.flasher === "esp32" ? "esptool" : "other";
  }

  /** The options that make `west flash` write to this board and no other. */
  flashOptions(request: UploadRequest, runner: Runner): string[] {
    const { flasher: name } = this;
    if (!name) return [];
    const portOption = PORT_OPTIONS.get(name);
    if (portOption) return [`${portOption}=${portFor(this.flashProgram, request.port)}`];
    const overUsb = WITHOUT_PROBE.has(name) || /^usb/i.test(this.option(name, "--port") ?? "");
    const select = overUsb ? undefined : PROBE_OPTIONS.get(name);
    if (select && request.probeSerial) return [select(checkProbeSerial(request.probeSerial), request)];
    if (!overUsb) refuseTwinProbes(`west's ${name} runner`, request);
    runner.note(`west flashes with ${name}, which chooses the board itself, whatever the port.`);
    return [];
  }

  /** The board's debug runner if Benchwire can drive it, or else the first other that it can. */
  probe(): ProbeSettings | undefined {
    const { values, lists } = this.yaml;
    const offered = [values.get("debug-runner"), this.flasher, ...(lists.get("runners") ?? [])];
    const [server] = offered.flatMap((name) => PROBE_SERVER_NAMES.filter((known) => known === name));
    if (!server) return undefined;
    const serial_number = this.option(server, "--dev-id") ?? this.option(server, "--serial");
    const common = { server, gdb: this.program("gdb"), serial_number };
    const passOn = (option: string, as: string): string[] =>
      this.options(server, option).flatMap((value) => [as, value]);
    if (server === "jlink") {
      const args = [...passOn("--iface", "-if"), ...passOn("--speed", "-speed")];
      return { ...common, chip: this.option(server, "--device"), args };
    }
    if (server === "pyocd") {
      const args = [...passOn("--frequency", "-f"), ...passOn("--config", "--config")];
      return { ...common, chip: this.option(server, "--target"), args };
    }
    const support = join(values.get("config/board_dir") ?? "", "support");
    const given = this.options(server, "--config");
    const search = [support, ...(lists.get("config/openocd_search") ?? [])].flatMap((folder) => ["-s", folder]);
    return {
      ...common,
      program: this.option(server, "--openocd") ?? this.program("openocd"),
      config: given.length > 0 ? given : [join(support, "openocd.cfg")].filter((file) => existsSync(file)),
      args: [...search, ...passOn("--openocd-search", "-s"), ...passOn("--cmd-pre-init", "-c")],
    };
  }

  private get flasher(): string | undefined {
    return this.yaml.values.get("flash-runner");
  }

  private program(name: string): string | undefined {
    const path = this.yaml.values.get(`config/${name}`);
    return path?.endsWith("-NOTFOUND") ? undefined : path;
  }

  /** Every value of an option in a runner's arguments, whether written `--name=VALUE` or `--name VALUE`. */
  private options(runner: string, name: string): string[] {
    const words = this.yaml.lists.get(`args/${runner}`) ?? [];
    return words.flatMap((word, at) => {
      if (word === name) return words.slice(at + 1, at + 2);
      return word.startsWith(`${name}=`) ? [word.slice(name.length + 1)] : [];
    });
  }

  private option(runner: string, name: string): string | undefined {
    return this.options(runner, name).at(-1);
  }
}

import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { type BenchError, invalidArgument, unsupported } from "../../base/errors.ts";
import type { FirmwareProject } from "../../firmware/project.ts";
import { PlatformioIni } from "../../firmware/toolchains/platformio-ini.ts";

const UNO_FQBN = "arduino:avr:uno";
/** The boards of Arduino's AVR core that have an ATmega328P, and MiniCore's. */
const FQBN_328P = /^[^:]+:avr:(?:uno|unomini|unowifi|nano|mini|pro|diecimila|ethernet|328)(?::|$)/;
/** PlatformIO's names for such boards, or for the chip. */
const PLATFORMIO_328P = /328|^(?:uno|uno_mini|ethernet|metro|seeeduino|sparkfun_redboard)$/i;
const NOT_AN_UNO = "and sim://uno is an Arduino Uno (ATmega328P). Nothing was built.";

async function sketchTarget(project: FirmwareProject, given: string | undefined): Promise<string | undefined> {
  const { target } = await project.artifacts(given);
  if (target === undefined) return UNO_FQBN;
  // A name without a colon is a profile of sketch.yaml.
  if (!target.includes(":") || FQBN_328P.test(target)) return given;
  throw invalidArgument(`The sketch is built for ${target}, ${NOT_AN_UNO}`, `Pass target "${UNO_FQBN}".`);
}

async function environment(project: FirmwareProject, given: string | undefined): Promise<string | undefined> {
  const ini = new PlatformioIni(project.directory);
  const fitting = ini.environments().filter((name) => {
    const option = (key: string): string | undefined => ini.get(`env:${name}`, key);
    const chip = option("board_build.mcu") ?? option("board");
    return chip ? PLATFORMIO_328P.test(chip) : /avr/i.test(option("platform") ?? "");
  });
  const { target } = await project.artifacts(given);
  // The build itself reports an environment that does not exist.
  if (target && (fitting.includes(target) || !ini.environments().includes(target))) return given;
  if (!target && fitting.length === 1) return fitting[0];
  const problem = target
    ? `The environment ${target} is for another board`
    : "platformio.ini singles out no environment for an Uno";
  throw invalidArgument(
    `${problem}, ${NOT_AN_UNO}`,
    fitting.length > 0
      ? `Pass one as target: ${fitting.join(", ")}.`
      : "Add [env:uno] with platform = atmelavr and board = uno, and pass it as target.",
  );
}

/**
 * The target to build for the virtual Uno. Throws before the build if its result could not run there. A sketch that
 * names no board is built for arduino:avr:uno, and a platformio.ini with no default for its one ATmega328P environment.
 */
export async function targetForUno(project: FirmwareProject, given: string | undefined): Promise<string | undefined> {
  const { toolchain, section } = project;
  if (toolchain === "arduino-cli") return sketchTarget(project, given);
  if (toolchain === "platformio") return environment(project, given);
  if (toolchain === "esp-idf" || toolchain === "west")
    throw unsupported(
      `This project is built with ${toolchain} for other chips, ${NOT_AN_UNO}`,
      "Flash a real board, or try qemu://.",
    );
  if (toolchain === "custom" && !section.image && !section.elf) throw noImage();
  return given;
}

export function noImage(): BenchError {
  return unsupported(
    "A virtual board loads an Intel HEX file or an ELF, and this project singles out neither.",
    `Set ${EXAMPLE_LINES.image}, or \`elf\` there.`,
  );
}

import type { Artifacts, InstallStatus, Toolchain } from "../toolchain.ts";
import { arduino } from "./arduino.ts";
import { cargo } from "./cargo.ts";
import { cmake } from "./cmake.ts";
import { espIdf } from "./esp-idf.ts";
import { make } from "./make.ts";
import { microPython } from "./micropython.ts";
import { platformio } from "./platformio.ts";
import { west } from "./west.ts";

/**
 * The first that detects a folder has it. PlatformIO projects may also hold the files of the others. A Makefile beside
 * a CMakeLists.txt either runs CMake with the right options, or builds the firmware while CMake builds host tests.
 */
export const TOOLCHAINS: Toolchain[] = [platformio, espIdf, west, arduino, cargo, make, cmake, microPython];

/** Which toolchains are installed, and how to get the others. The one that is `used` must also be able to build its target. */
export function surveyToolchains(used?: {
  name: string;
  built: Artifacts;
}): Promise<({ name: string } & InstallStatus)[]> {
  return Promise.all(
    TOOLCHAINS.map(async ({ name, checkInstalled }) => ({
      name,
      ...(await checkInstalled(name === used?.name ? used.built : undefined)),
    })),
  );
}

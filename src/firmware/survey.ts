import type { InstallStatus } from "./toolchain.ts";
import { TOOLCHAINS } from "./toolchains/table.ts";

/** Which toolchains are installed, and how to get the others. */
export function surveyToolchains(): Promise<({ name: string } & InstallStatus)[]> {
  return Promise.all(TOOLCHAINS.map(async ({ name, checkInstalled }) => ({ name, ...(await checkInstalled()) })));
}

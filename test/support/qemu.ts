import { spawnSync } from "node:child_process";

/** The QEMUs that run an image from under `folder`, such as a server's home. */
export function emulatorsOf(folder: string): string[] {
  const { stdout } = spawnSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" });
  return stdout.split("\n").filter((command) => command.includes("qemu-system") && command.includes(folder));
}

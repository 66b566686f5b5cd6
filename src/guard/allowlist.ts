import { BenchError } from "../base/errors.ts";
import { globToRegex } from "../base/glob.ts";
import { portGlob, portName } from "../devices/port-name.ts";

/** The ports that may be opened. Without globs, every port may be. */
export class Allowlist {
  private readonly globs: readonly string[] | undefined;
  private readonly patterns: RegExp[];
  /** The entries taken literally, since in a glob the brackets of `tcp://[::1]:4000` would be a set of characters. */
  private readonly literals: string[];

  constructor(globs: readonly string[] | undefined, projectDir: string, platform = process.platform) {
    this.globs = globs;
    this.patterns = (globs ?? []).map((glob) => new RegExp(globToRegex(portGlob(glob, projectDir, platform))));
    this.literals = (globs ?? []).map((glob) => portName(glob, projectDir, platform));
  }

  /** `names` are the normalised names of one port: as given, with links resolved, its stable path. */
  allows(names: readonly string[]): boolean {
    return (
      !this.globs ||
      names.some((name) => this.literals.includes(name) || this.patterns.some((pattern) => pattern.test(name)))
    );
  }

  check(names: readonly string[]): void {
    if (this.allows(names)) return;
    throw new BenchError(
      "port_not_allowed",
      `${names[0]} is not on this server's allowlist (${this.globs?.join(", ")}).`,
      "Open an allowed port, or ask the user to extend --allowlist.",
    );
  }
}

import { resolve } from "node:path";
import { invalidArgument, unsupported } from "../../base/errors.ts";
import { checkPort, type Flasher, portFor } from "../flasher-arguments.ts";
import type { FirmwareSection } from "../section.ts";
import type { Driver } from "../toolchain.ts";

export interface ResetCommand {
  cwd: string;
  usesPort: boolean;
  words(port: string, target: string | undefined): string[];
}

const namesPort = (command: string[]): boolean => command.some((word) => word.includes("{port}"));

export function resetCommandOf(cwd: string, section: FirmwareSection): ResetCommand | undefined {
  const { reset } = section;
  if (!reset) return undefined;
  const usesPort = namesPort(reset);
  return {
    cwd,
    usesPort,
    words(port, target = section.target) {
      if (usesPort) checkPort(port);
      const values = { target, port: usesPort ? portFor(flasherOf(reset), port) : undefined };
      return reset.map((word) => fill(word, values));
    },
  };
}

/** The project that a `[firmware]` section describes. */
export function openCommands(directory: string, section: FirmwareSection): Driver {
  const pathOf = (template: string | undefined, target: string | undefined): string | undefined =>
    template === undefined || (target === undefined && template.includes("{target}"))
      ? undefined
      : resolve(directory, fill(template, { target }));

  return {
    async artifacts(target) {
      const { addr2line, baud } = section;
      const program = addr2line && /[\\/]/.test(addr2line) ? pathOf(addr2line, target) : addr2line;
      return {
        target,
        elf: pathOf(section.elf, target),
        image: pathOf(section.image, target),
        baud,
        // A command without {port} may still name the port itself, or look for one.
        flashUsesPort: (section.flash && namesPort(section.flash)) || undefined,
        addr2line: program ? [program.replaceAll("{target}", target ?? "")] : undefined,
      };
    },

    async build({ target, clean, compile }, runner) {
      if (clean && !section.clean) throw missingKey("clean", '["make", "clean"]');
      const commands = [clean && section.clean, compile && section.build]
        .filter((command) => Array.isArray(command))
        .map((command) => command.map((word) => fill(word, { target })));
      for (const command of commands) await runner.run(command);
    },

    async upload({ port, target }, runner) {
      if (!section.flash) throw missingKey("flash", '["make", "flash", "PORT={port}"]');
      const values = { target, port: portFor(flasherOf(section.flash), port) };
      await runner.run(section.flash.map((word) => fill(word, values)));
    },
  };
}

function fill(template: string, values: { target?: string; port?: string }): string {
  return template.replace(/\{(port|target)\}/g, (_, name: "port" | "target") => {
    const value = values[name];
    if (value !== undefined) return value;
    throw invalidArgument(
      `[firmware] in benchwire.toml uses {${name}} in ${JSON.stringify(template)}, and there is no ${name} to put there.`,
      name === "port" ? "Use {port} only in `flash` and `reset`." : "Pass `target`, or set `target` in [firmware].",
    );
  });
}

function flasherOf(command: string[]): Flasher {
  const runs = (program: RegExp): boolean => command.some((word) => program.test(word));
  if (runs(/(?:^|[\\/])avrdude(?:\.exe)?$/i)) return "avrdude";
  return runs(/(?:^|[\\/])(?:esptool(?:\.py|\.exe)?|idf\.py)$/i) ? "esptool" : "other";
}

function missingKey(key: string, example: string): Error {
  return unsupported(
    `[firmware] in benchwire.toml has no \`${key}\` command.`,
    `Add one, such as ${key} = ${example}.`,
  );
}

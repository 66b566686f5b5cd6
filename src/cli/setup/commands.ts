import { resolve } from "node:path";
import { Command, type OptionValues } from "commander";
import { withHttpFlags } from "../http-flags.ts";

/** Returns the server flags that were given, with absolute paths. `init` adds -C itself. */
function flagsGiven(program: Command, command: Command): string[] {
  const values: OptionValues = command.optsWithGlobals();
  const forHttp = withHttpFlags(new Command()).options.map((option) => option.attributeName());
  return program.options.flatMap((option) => {
    const name = option.attributeName();
    const given = [program, command].some((level) => level.getOptionValueSource(name) === "cli");
    if (!given || name === "project") return [];
    const flag = `--${option.name()}`;
    if (forHttp.includes(name)) command.error(`error: init sets up a server on stdio, so it takes no ${flag}`);
    if (!option.required) return [flag];
    return [flag, /<(dir|file)>/.test(option.flags) ? resolve(values[name]) : String(values[name])];
  });
}

/** Adds `demo`, `doctor` and `init`. The last two also take the server flags that `program` already has. */
export function addSetupCommands(program: Command): void {
  const withServerFlags = (name: string): Command => {
    const command = program.command(name);
    for (const option of program.options) if (option.name() !== "version") command.addOption(option);
    return command;
  };

  program
    .command("demo")
    .description("flash and drive a virtual board; with QEMU, also find a silent fault")
    .action(async () => (await import("./demo/demo.ts")).demo());

  withServerFlags("doctor")
    .description("check ports, permissions, toolchains and configuration; opens no port")
    .action(async (_, command: Command) => (await import("./doctor.ts")).doctor(command.optsWithGlobals()));

  withServerFlags("init")
    .description("add Benchwire, with the server's flags given here, to a client's configuration")
    .argument("[client]", "claude-code, claude-desktop, cursor, vscode, codex or gemini")
    .option("--print", "show what to add, and change nothing")
    .option("--force", "replace the command and arguments of an entry that differs")
    .option("--permissions", "Claude Code: add the permission rules without asking")
    .option("--no-permissions", "Claude Code: do not offer them")
    .action(async (client: string | undefined, _, command: Command) => {
      const { init } = await import("./init.ts");
      await init(client, command.optsWithGlobals(), flagsGiven(program, command));
    });
}

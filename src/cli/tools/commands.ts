import { once } from "node:events";
import type { Command } from "commander";
import { invalidArgument, reportOf } from "../../base/errors.ts";
import { ServerRequest } from "../../ipc/client.ts";
import { readArguments } from "../../tools/arguments.ts";
import { GUARDED_TOOLS } from "../../tools/table.ts";
import type { Fields, Tool } from "../../tools/tool.ts";
import { requireServer } from "../choose-server.ts";
import { EXIT, EXIT_HELP, exitCodeOf, exitCodeOfError } from "../exit-codes.ts";
import { type CommandFlags, flagsOf, withCommandFlags } from "../flags.ts";
import { printable, printNotice } from "../output.ts";
import { kebabCase, withToolOptions } from "./options.ts";
import { renderResult } from "./render.ts";
import { connectionIn, runToolCommand } from "./run.ts";

type ToolFlags = CommandFlags & { json?: boolean; follow?: boolean };

function print(text: string): Promise<unknown> | undefined {
  return process.stdout.write(process.stdout.isTTY ? printable(text) : text)
    ? undefined
    : once(process.stdout, "drain");
}

async function follow(args: Fields, flags: ToolFlags): Promise<number> {
  if (flags.json) throw invalidArgument("--json does not go with --follow.", "Leave one of them out.");
  const server = await requireServer(flags, connectionIn(args));
  printNotice(`${await new ServerRequest(server, "follow", { args }).result(print)}.`);
  return EXIT.ok;
}

async function call(tool: Tool, args: Fields, flags: ToolFlags): Promise<number> {
  // Check the arguments first, so that no bench is started for a wrong call.
  readArguments(tool.input, args, kebabCase(tool.name));
  if (flags.follow) return follow(args, flags);
  // Drop the image data: a chart is also saved as a file, which the result names.
  const { png: _, ...result } = await runToolCommand(tool.name, args, flags);
  const { stdout, stderr } = flags.json ? { stdout: `${JSON.stringify(result)}\n`, stderr: "" } : renderResult(result);
  await (flags.json ? process.stdout.write(stdout) : print(stdout));
  process.stderr.write(printable(stderr));
  return exitCodeOf(tool.name, args, result);
}

/** Adds a subcommand for each tool, from the same definition that MCP clients get. */
export function addToolCommands(program: Command): void {
  for (const tool of GUARDED_TOOLS) {
    const command = program
      .command(kebabCase(tool.name))
      .helpGroup("Tools:")
      .summary(tool.description.split(/[.:] |\.$| \(/)[0] ?? "")
      .description(tool.description)
      .addHelpText("after", `\n${EXIT_HELP}`);
    if (tool.name !== command.name()) command.alias(tool.name);
    const given = withToolOptions(command, tool);
    if (tool.name === "log") command.option("-f, --follow", "go on printing new lines");
    withCommandFlags(command.option("--json", "print the result or the error as one line of JSON"));
    command.action(async () => {
      const flags: ToolFlags = flagsOf(command);
      process.exitCode = await call(tool, given(), flags).catch((error: unknown) => {
        if (!flags.json) throw error;
        process.stdout.write(`${JSON.stringify({ error: reportOf(error) })}\n`);
        return exitCodeOfError(error);
      });
    });
  }
}

import type { Command } from "commander";
import { codeOf, invalidArgument } from "../base/errors.ts";
import { VERSION } from "../base/package-root.ts";
import { titleOf } from "../ipc/client.ts";
import { approve } from "./approve.ts";
import { attach } from "./attach.ts";
import { otherProjects, runningServers } from "./choose-server.ts";
import { EXIT, exitCodeOfError } from "./exit-codes.ts";
import { type CommandFlags, flagsOf, withCommandFlags, withServerFlags } from "./flags.ts";
import { printError, printNotice } from "./output.ts";
import { addSetupCommands } from "./setup/commands.ts";
import { findShared, stateFolderOf, stopBench } from "./shared-bench.ts";
import { addToolCommands } from "./tools/commands.ts";

/** Describes the other servers that hold ports, since someone who runs `stop` usually wants a port back. */
async function describeOtherServers(flags: CommandFlags): Promise<string[]> {
  const holders = (await runningServers({ ...flags, pid: undefined })).filter(
    ({ connections }) => connections.length > 0,
  );
  const elsewhere = await otherProjects(flags, true);
  return [
    ...holders.map(
      (server) =>
        `A client's own ${titleOf(server)} has ${server.connections.join(", ")}. \`benchwire close NAME\` frees one.`,
    ),
    ...(elsewhere ? [elsewhere] : []),
  ];
}

async function stop(flags: CommandFlags): Promise<void> {
  const bench = await findShared(stateFolderOf(flags));
  if (!bench)
    return printNotice(
      ["No shared bench is running for this project.", ...(await describeOtherServers(flags))].join("\n"),
    );
  if ((flags.pid ?? bench.pid) !== bench.pid)
    throw invalidArgument(`stop ends only the ${titleOf(bench)}.`, "A client's own server ends with its client.");
  await stopBench(bench);
  printNotice(
    `Stopped the ${titleOf(bench)}${bench.connections.length > 0 ? ` and closed ${bench.connections.join(", ")}` : ""}.`,
  );
}

function addBenchCommands(program: Command): void {
  withServerFlags(program.command("serve"))
    .description("run the project's shared bench, which holds connections for every client")
    .action(async (_, command: Command) => {
      const { serve } = await import("./serve.ts");
      await serve(flagsOf(command)).catch((error: unknown) => {
        printError(error);
        process.exit(1);
      });
    });
  withCommandFlags(program.command("stop"))
    .description("end the shared bench and close its connections")
    .action((_, command: Command) => stop(flagsOf(command)));
}

function addPersonCommands(program: Command): void {
  withCommandFlags(program.command("attach"))
    .description("a terminal on a connection, beside the agent; with --read-only, only watch")
    .argument("[connection]", "its name, if there are several")
    .option("--escape <key>", "the key that detaches", "ctrl-]")
    .option("--no-resize", "leave a program's terminal at its own size")
    .action((connection: string | undefined, _, command: Command) => attach(connection, flagsOf(command)));
  withCommandFlags(program.command("approve"))
    .description("see the guarded writes that wait for a person, and approve or decline each")
    .option("--watch", "stay, and ask as they come")
    .action((_, command: Command) => approve(flagsOf(command)));
  withCommandFlags(program.command("ui"))
    .description("a local web page: terminal, timeline, charts and approvals; with --read-only, only watch")
    .option("--port <port>", "listen on this port of 127.0.0.1 (default: a free one)")
    .action(async (_, command: Command) => (await import("./ui.ts")).ui(flagsOf(command)));
}

function addRunCommand(program: Command): void {
  withCommandFlags(program.command("run"))
    .description("replay a file of steps as a test; export writes one")
    .argument("<file>", "the steps")
    .option("--port <port>", "open this port in place of the file's")
    .option("-c, --connection <name>", "use a connection that is open already")
    .option("--junit <file>", "write a JUnit XML report")
    .action(async (file: string, _, command: Command) => {
      process.exitCode = await (await import("./replay.ts")).runSteps(file, flagsOf(command));
    });
}

/** Adds every subcommand. */
export function withCommands(program: Command): Command {
  program.exitOverride(({ exitCode }) => process.exit(exitCode && EXIT.usage));
  addSetupCommands(program);
  addBenchCommands(program);
  addPersonCommands(program);
  addRunCommand(program);
  program
    .command("version")
    .description("print the version")
    .action(() => void process.stdout.write(`${VERSION}\n`));
  addToolCommands(program);
  return program;
}

/** Runs a subcommand: anything but serving MCP. */
export async function runCommand(program: Command): Promise<void> {
  process.stdout.on("error", (error) => {
    // The reader has closed the pipe, as `| head` does.
    if (codeOf(error) === "EPIPE") process.exit();
    throw error;
  });
  await withCommands(program)
    .parseAsync()
    .catch((error: unknown) => {
      printError(error);
      process.exitCode = exitCodeOfError(error);
    });
}

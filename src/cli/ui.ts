import { invalidArgument } from "../base/errors.ts";
import { projectFolder } from "../bench/places.ts";
import { servePage } from "../web/server.ts";
import { noServerError, runningServers } from "./choose-server.ts";
import type { CommandFlags } from "./flags.ts";
import { untilSignal } from "./lifetime.ts";
import { printNotice } from "./output.ts";
import { stateFolderOf } from "./shared-bench.ts";

export async function ui(flags: CommandFlags & { port?: string }): Promise<never> {
  const { port = "0" } = flags;
  if (!/^\d+$/.test(port) || Number(port) > 65_535)
    throw invalidArgument(`"${port}" is not a TCP port.`, "Give --port a number up to 65535, or leave it out.");
  if (flags.pid !== undefined) throw invalidArgument("ui shows every server of the project.", "Leave out --pid.");
  // The URL carries the right to approve. Printed into a pipe it could reach an agent, so that page only watches.
  const atTerminal = process.stdin.isTTY && process.stdout.isTTY;
  const watchOnly = Boolean(flags.readOnly) || !atTerminal;
  const desk = { projectDir: projectFolder(flags.project), stateDir: stateFolderOf(flags), watchOnly };
  const ended = untilSignal();
  process.stdout.write(`${await servePage(desk, Number(port))}\n`);
  if (!atTerminal) printNotice("This is not a terminal, so the page only watches. To type and approve, run it in one.");
  else
    printNotice(
      `Open that address in a browser.${watchOnly ? "" : " Whoever has it can type and approve."} Ctrl-C ends the page.`,
    );
  if ((await runningServers(flags)).length === 0) {
    const { message, hint } = await noServerError(flags);
    printNotice(`${message} The page waits for one.\n${hint}`);
  }
  await ended;
  process.exit(0);
}

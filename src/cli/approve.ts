import { createInterface, type Interface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { BenchError, codeOf } from "../base/errors.ts";
import type { Approval } from "../guard/approvals.ts";
import { type RunningServer, ServerRequest } from "../ipc/client.ts";
import { noServerError, runningServers } from "./choose-server.ts";
import { EXIT } from "./exit-codes.ts";
import type { CommandFlags } from "./flags.ts";
import { printable } from "./output.ts";

/** `--watch` polls, because servers start and stop with their clients. */
const WATCH_MS = 500;

export function approvalText({ connection, device, actions, hex, warnings }: Approval): string {
  const rows = [
    ["Device", `${device}, as ${connection}`],
    ...actions.map((action) => ["Action", action]),
    ...(hex ? [["Bytes", hex.replace(/\w\w(?=\w)/g, "$& ")]] : []),
    ...warnings.map((warning) => ["Warning", warning]),
  ];
  return printable(rows.map(([label, text]) => `${`${label}:`.padEnd(9)}${text}\n`).join(""));
}

async function pendingAt(server: RunningServer): Promise<Approval[]> {
  try {
    return await new ServerRequest(server, "pending", {}).result();
  } catch (error) {
    if (codeOf(error) === "bench_ended") return [];
    throw error;
  }
}

async function ask(keyboard: Interface, server: RunningServer, approval: Approval): Promise<void> {
  // Discard type-ahead: only what is typed after the bytes are shown may count as an answer.
  keyboard.write(null, { ctrl: true, name: "u" });
  const seconds = Math.max(0, Math.round((Date.parse(approval.expires_at) - Date.now()) / 1000));
  process.stdout.write(`\n${approvalText(approval)}Expires: in ${seconds} s\n`);
  const approved = /^y(es)?$/i.test((await keyboard.question("Approve? [y/N] ")).trim());
  const counted = await new ServerRequest(server, "decide", { id: approval.id, approved }).result();
  const when = approval.byPerson ? "" : " It happens when the call is repeated with its token.";
  const outcome = approved ? `Approved.${when}` : "Declined.";
  process.stdout.write(`${counted ? outcome : "It has expired or was answered elsewhere, so that changed nothing."}\n`);
}

/** `benchwire approve`: asks the person about guarded writes, for clients that cannot ask. */
export async function approve(flags: CommandFlags & { watch?: boolean }): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    throw new BenchError(
      "approval_needs_terminal",
      "approve asks a person, so it needs a terminal.",
      "An agent cannot approve. Ask the user to run `benchwire approve` in this project's folder.",
    );
  }
  if (!flags.watch && (await runningServers(flags)).length === 0) throw await noServerError(flags);
  const keyboard = createInterface({ input: process.stdin, output: process.stdout, historySize: 0, prompt: "" });
  // Ctrl-C and Ctrl-D leave the approval on the screen pending.
  const leave = (): never => process.exit(EXIT.interrupted);
  keyboard.on("close", leave);
  if (flags.watch) process.stdout.write("Waiting for writes to approve. Ctrl-C ends this.\n");
  let asked = false;
  try {
    for (;;) {
      const servers = await runningServers(flags);
      const lists = await Promise.all(servers.map(pendingAt));
      const index = lists.findIndex((list) => list.length > 0);
      const [server, approval] = [servers[index], lists[index]?.[0]];
      if (server && approval) await ask(keyboard, server, approval);
      else if (flags.watch) await sleep(WATCH_MS);
      else break;
      asked = true;
    }
  } finally {
    keyboard.off("close", leave).close();
  }
  if (!asked) process.stdout.write("Nothing is waiting for approval.\n");
}

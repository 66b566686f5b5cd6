import { BenchError } from "../base/errors.ts";
import type { Connection } from "../connection/connection.ts";
import { isContinuation, looksLikePrompt } from "../connection/exec/line-shapes.ts";
import { LINE_ENDINGS } from "../connection/settings.ts";
import { follow, type Hit } from "../connection/wait/follow.ts";
import { readBytes } from "../journal/read-bytes.ts";
import type { Method as ModemMethod } from "./blocks.ts";

export type ConsoleMethod = "shell" | "micropython";
export type Method = ModemMethod | ConsoleMethod;

export const CTRL_U = "\x15";
const CURSOR_QUERY = Buffer.from("\x1b[6n");
const SETTLE_MS = 50;
/** After a write, or on a new connection, a prompt gets this long to appear. */
const LATE_PROMPT_MS = 500;
const ANSWER_MS = 3000;

/** The prompt that the device is waiting at, if it has shown one since the last write. */
export async function promptWithin(
  target: Connection,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { journal, writer } = target;
  const quiet = (silenceMs: number): Hit | number | undefined => {
    const prompt = target.unfinishedLine.trim();
    // BusyBox follows its prompt with a query, so the last write may be only the terminal's reply to that.
    const answered =
      journal.end > writer.wroteAt ||
      CURSOR_QUERY.equals(readBytes(journal, journal.end - CURSOR_QUERY.length, journal.end));
    if (!answered || !(looksLikePrompt(prompt) || (prompt && target.prompts.silenceFor(target.unfinishedLine) === 0)))
      return undefined;
    return silenceMs < SETTLE_MS ? SETTLE_MS : { stop: "prompt", next: journal.end, prompt };
  };
  const conditions = [{ push: () => undefined, quiet, settles: true }];
  return (await follow(target, { from: journal.end, conditions, timeoutMs, stopOnCrash: false, signal })).prompt;
}

export function methodAt(prompt: string): ConsoleMethod {
  return prompt === ">>>" ? "micropython" : "shell";
}

/** Sends nothing. False where an X/YMODEM program may be waiting, which shows no prompt, and at U-Boot's prompt. */
export async function isAtConsole(target: Connection, signal: AbortSignal): Promise<boolean> {
  const { writer, prompts, openedMs } = target;
  const waitMs = Math.max(writer.lastWriteMs, openedMs) + LATE_PROMPT_MS - performance.now();
  const prompt = await promptWithin(target, Math.max(0, waitMs), signal);
  // A kernel message may have buried the prompt that the last command returned to.
  return prompt === undefined
    ? prompts.returnedMs >= writer.lastWriteMs && target.unfinishedLine === ""
    : prompt !== "=>";
}

/** Returns the prompt. If none shows, this drops any half-typed line and presses Enter. */
export async function requirePrompt(target: Connection, signal: AbortSignal, saidToBeShell: boolean): Promise<string> {
  let prompt = await promptWithin(target, SETTLE_MS, signal);
  // The second try is for a prompt that a kernel message has buried at once.
  for (let attempt = 0; prompt === undefined && attempt < 2; attempt++) {
    const keys = Buffer.from(CTRL_U + LINE_ENDINGS[target.settings.eol]);
    await target.exclusive(target.journal.end, (wire) => wire.write(keys));
    prompt = await promptWithin(target, ANSWER_MS / 2, signal);
  }
  if (prompt !== undefined && isContinuation(prompt) && !saidToBeShell) {
    throw new BenchError(
      "no_prompt",
      `${target.name} shows ${JSON.stringify(prompt)}, as a shell does in an unfinished command. The transfer would become part of it.`,
      'Finish that command, or send keys "ctrl-c". If this is a Unix shell\'s own prompt, give method "shell".',
    );
  }
  if (prompt !== undefined) {
    target.prompts.learn(target.unfinishedLine);
    return prompt;
  }
  throw new BenchError(
    "no_prompt",
    `${target.name} shows no prompt${target.unfinishedLine ? `, but ${JSON.stringify(target.unfinishedLine.slice(-80))}` : ""}.`,
    'Log in, or end the running program. Method "micropython" interrupts one by itself.',
  );
}

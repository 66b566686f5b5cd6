// The words in which a person is shown what a call would do.

import { createHash } from "node:crypto";
import { maskCredentials } from "../base/credentials.ts";
import type { DeviceAction } from "./actions.ts";
import type { PlannedWrite } from "./held-lines.ts";
import type { Irreversible } from "./irreversible/commands.ts";
import { isTyping } from "./readings.ts";

/** Escapes text for a terminal or a dialog, so that nothing in it can move the cursor or pass for other text. */
export function escaped(text: string): string {
  return text.replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function quoted(text: string): string {
  return escaped(JSON.stringify(text)).replace(/(?<!\\)\\u00/g, "\\x");
}

function describeBytes(bytes: Buffer): string {
  const data = bytes.toString("latin1");
  return isTyping(data) ? quoted(data) : `${bytes.length} bytes: ${bytes.toString("hex").replace(/..\B/g, "$& ")}`;
}

/** A copy with secrets masked. */
type Conceal = (bytes: Buffer) => Buffer;

/** A command as a person would type it, with its credentials masked. */
export function commandText(command: readonly string[]): string {
  return maskCredentials(command.map((word) => (/^[^\s"']+$/.test(word) ? word : JSON.stringify(word))).join(" "));
}

/** `summary` starts with the tool's name, which is often the action's too. */
function actionText({ type, detail, commands = [] }: DeviceAction, summary: string = type): string {
  const call = summary.split(" ")[0] === type ? summary : `${type} by ${summary}`;
  const particulars = [detail, ...commands.map((command) => `runs ${commandText(command)}`)].filter(Boolean).join("; ");
  return particulars ? `${call} (${particulars})` : call;
}

/** One line for each thing that would happen. */
export function describeRequest(
  { actions, writes, summary }: { actions: DeviceAction[]; writes: PlannedWrite[]; summary: string | undefined },
  conceal: Conceal = (bytes) => bytes,
): string[] {
  return [
    ...actions.map((action) => escaped(conceal(Buffer.from(actionText(action, summary))).toString())),
    ...writes.map(
      ({ bytes, repeated }) => `send ${repeated ? "again and again " : ""}${describeBytes(conceal(bytes))}`,
    ),
  ];
}

export function permanenceWarnings(irreversible: Irreversible[]): string[] {
  return [...new Set(irreversible.map(({ effect }) => `This can never be undone. ${effect}`))];
}

/** What a token is bound to. */
export function digestOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}

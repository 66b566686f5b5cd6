import { once } from "node:events";
import { invalidArgument } from "../base/errors.ts";
import { ServerRequest } from "../ipc/client.ts";
import type { AttachEvent, PersonInput } from "../ipc/protocol.ts";
import { RESET_MODES } from "../text/terminal-modes.ts";
import type { TerminalSize } from "../transport/transport.ts";
import { approvalText } from "./approve.ts";
import { requireServer } from "./choose-server.ts";
import type { CommandFlags } from "./flags.ts";
import { escapeKey, keyModeFilter, withoutReports } from "./keys.ts";
import { untilSignal } from "./lifetime.ts";
import { printable, printNotice } from "./output.ts";

export interface AttachFlags extends CommandFlags {
  escape: string;
  /** True if a program's terminal follows this window. It gets its own size back on detaching. */
  resize: boolean;
}

const CTRL_C = "\x03";

function windowSize(): TerminalSize | undefined {
  const { rows, columns: cols } = process.stdout;
  return rows && cols ? { rows, cols } : undefined;
}

/** The local side of `attach`: draws the output, and decides whether keys are input or an answer. */
class AttachView {
  readOnly = true;
  asking = false;
  /** The unfinished line that the guard holds back. It is redrawn at the cursor after each piece of output. */
  private held = { left: "", right: "" };
  private readonly detachKeyName: string;
  private readonly filtered = process.stdout.isTTY ? keyModeFilter() : (output: Buffer) => output;

  constructor(detachKeyName: string) {
    this.detachKeyName = detachKeyName;
  }

  async show(event: AttachEvent): Promise<void> {
    const erase = this.held.right + "\b \b".repeat([...this.held.left, ...this.held.right].length);
    if (erase) process.stdout.write(erase);
    if ("output" in event) process.stdout.write(this.filtered(Buffer.from(event.output, "base64")));
    else if ("held" in event) {
      const { held, cursor } = event;
      this.held = { left: printable(held.slice(0, cursor)), right: printable(held.slice(cursor)) };
    } else if ("note" in event) process.stderr.write(`\n[${printable(event.note)}]\n`);
    else if ("approval" in event) {
      if (this.asking) process.stdout.write("\n");
      if (event.approval) process.stdout.write(`\n${approvalText(event.approval)}Send it? [y/N] `);
      this.asking = event.approval !== null;
    } else {
      this.readOnly = event.readOnly;
      const keys = event.readOnly ? `, read-only. Ctrl-C or ${this.detachKeyName}` : `. ${this.detachKeyName}`;
      printNotice(`Attached to ${event.attached}${keys} detaches.`);
    }
    const { left, right } = this.held;
    if (left || right) process.stdout.write(left + right + "\b".repeat([...right].length));
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }

  inputFor(keys: string): PersonInput {
    if (!this.asking) return { typed: keys };
    this.asking = false;
    const approved = /^y\r?$/i.test(keys);
    process.stdout.write(approved ? "yes\n" : "no\n");
    // Ctrl-C withdraws the line, and goes on to the device.
    return keys.includes(CTRL_C) ? { typed: keys } : { approved };
  }
}

export async function attach(connection: string | undefined, flags: AttachFlags): Promise<void> {
  const { stdin, stdout } = process;
  const detachKey = escapeKey(flags.escape);
  const readOnly = flags.readOnly ?? false;
  if (!readOnly && !(stdin.isTTY && stdout.isTTY))
    throw invalidArgument("attach is a person's terminal, and this is none.", "Add --read-only, or use send or exec.");
  const server = await requireServer(flags, connection);
  const size = flags.resize ? windowSize() : undefined;
  const serverRequest = new ServerRequest(server, "attach", { connection, readOnly, size });
  const view = new AttachView(`Ctrl-${String.fromCharCode(detachKey.charCodeAt(0) + 0x40)}`);
  const first = await serverRequest.next();
  if ("event" in first) await view.show(first.event);

  const detached = new Promise<string>((resolve) => {
    const detach = (): void => resolve("Detached. The connection stays open");
    void untilSignal().then(detach);
    // In a pipeline, another program owns the keyboard.
    if (!stdin.isTTY || !stdout.isTTY) return;
    stdin.setRawMode(true).setEncoding("latin1").on("end", detach).on("error", detach);
    stdin.on("data", (given: string) => {
      const [before = "", after] = given.split(detachKey);
      const keys = withoutReports(before);
      if (keys && !view.readOnly) serverRequest.link.send(view.inputFor(keys));
      if (after !== undefined || (view.readOnly && keys.includes(CTRL_C))) detach();
    });
    stdout.on("resize", () => size && !view.readOnly && serverRequest.link.send({ size: windowSize() ?? size }));
  });
  const ending = await Promise.race([detached, serverRequest.result((event) => view.show(event))]).finally(() => {
    serverRequest.link.close();
    if (stdout.isTTY) stdout.write(`${RESET_MODES}\n`);
    if (stdin.isTTY && stdin.isRaw) stdin.setRawMode(false).pause();
  });
  printNotice(`${ending}.`);
}

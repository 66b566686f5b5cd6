import { type ConnectionInput, type ConnectionMessage, MAX_TYPED_BYTES } from "../messages.ts";
import { Charts } from "./charts.ts";
import { type ListedConnection, stateBadge } from "./connection-list.ts";
import { element, requireElement, setText } from "./dom.ts";
import { byteCount } from "./format.ts";
import { openSocket, type Socket } from "./socket.ts";
import { TerminalPane } from "./terminal.ts";
import { Timeline } from "./timeline.ts";

/** The marker for skipped output. It starts with CAN, which ends any escape sequence that the skip has cut. */
const skipMark = (bytes: number): string =>
  `\x18\x1b[?1049l\x1b[m\x1b[999B\r\n\x1b[7m ${byteCount(bytes)} skipped \x1b[m\r\n`;

function bytesOf(base64: string): Uint8Array {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** The chosen connection: its terminal, charts and timeline. */
export class Console {
  connection: ListedConnection;
  readonly terminal = new TerminalPane((bytes) => this.type(bytes));
  private readonly charts = new Charts();
  private readonly timeline: Timeline;
  private readonly socket: Socket<ConnectionInput>;
  private readonly counts = element("span", "counts");
  private heading = "";
  private skipped = 0;
  private ended = false;
  private pending: string[] = [];
  /** The approval of a line that was typed here, and whether the list of approvals has had it yet. */
  private asking: { id: string; listed: boolean } | undefined;

  constructor(connection: ListedConnection, projectDir: string) {
    this.timeline = new Timeline(projectDir);
    this.connection = connection;
    for (const name of ["#held", "#note", "#skipped"]) setText(requireElement(name), "");
    const query = new URLSearchParams({ server: connection.server, name: connection.name });
    this.socket = openSocket<ConnectionMessage, ConnectionInput>(
      `connection?${query}`,
      (message) => this.take(message),
      () => {
        this.ended = true;
        this.terminal.acceptsInput = false;
      },
    );
  }

  /** `pending` has the ids of all approvals that wait. */
  show(connection: ListedConnection, watchOnly: boolean, pending: string[]): void {
    this.connection = connection;
    const { name, state, target, baud, guarded, received, sent, readOnly } = connection;
    const where = baud ? `${target} · ${baud} baud` : target;
    if (this.heading !== `${state} ${where} ${guarded}`) {
      this.heading = `${state} ${where} ${guarded}`;
      const guard = guarded ? [element("span", "tag", "guarded")] : [];
      const parts = [element("h2", "", name), stateBadge(connection), ...guard, element("code", "", where)];
      requireElement("#heading").replaceChildren(...parts, this.counts);
    }
    setText(this.counts, `in ${byteCount(received)} · out ${byteCount(sent)}`);
    const acceptsInput = !watchOnly && !readOnly && !this.ended && state === "open";
    this.pending = pending;
    this.terminal.acceptsInput = acceptsInput;
    const typing = `${guarded ? "Enter sends a line through the guard. " : ""}Ctrl-] leaves the terminal`;
    setText(requireElement("#keys"), acceptsInput ? typing : "Read-only");
    if (this.asking && pending.includes(this.asking.id)) this.asking.listed = true;
    else if (this.asking?.listed) this.answer(this.asking.id, false);
  }

  /**
   * Answers the approval of a line typed on this page, which approving sends at once. Returns false for any other
   * approval.
   */
  answer(id: string, approved: boolean): boolean {
    if (this.asking?.id !== id) return false;
    this.asking = undefined;
    setText(requireElement("#note"), "");
    this.socket.send({ approved });
    return true;
  }

  dispose(): void {
    if (this.asking) this.answer(this.asking.id, false);
    this.socket.close();
    for (const pane of [this.terminal, this.charts, this.timeline]) pane.dispose();
  }

  private type(typed: string): void {
    if (this.asking) return;
    const fits = typed.length <= MAX_TYPED_BYTES;
    setText(
      requireElement("#note"),
      fits ? "" : `Not sent: a paste is at most ${MAX_TYPED_BYTES} bytes. Use benchwire transfer.`,
    );
    if (fits) this.socket.send({ typed });
  }

  private take(message: ConnectionMessage): void {
    if ("held" in message) setText(requireElement("#held"), message.held);
    else if ("note" in message) setText(requireElement("#note"), message.note);
    else if ("approval" in message) {
      // The list of approvals comes on another socket, so it may arrive before or after this.
      this.asking = { id: message.approval.id, listed: this.pending.includes(message.approval.id) };
      setText(requireElement("#note"), "Not sent yet: approve or decline your line.");
    } else {
      const { skipped, picture, output, size } = message;
      this.skipped += skipped;
      if (skipped > 0)
        setText(requireElement("#skipped"), `${byteCount(this.skipped)} skipped to keep up. benchwire log has it.`);
      this.terminal.write((skipped > 0 ? skipMark(skipped) : "") + picture, size);
      this.terminal.write(bytesOf(output), size, () => this.socket.send({ shown: true }));
      this.timeline.add(message.entries, message.entriesOmitted);
      this.charts.add(message.traces);
    }
  }
}

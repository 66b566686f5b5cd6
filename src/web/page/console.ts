import { RESET_MODES } from "../../text/terminal-modes.ts";
import { type ConnectionInput, type ConnectionMessage, MAX_TYPED_BYTES } from "../messages.ts";
import { Charts } from "./charts.ts";
import { type ListedConnection, stateBadge } from "./connection-list.ts";
import { element, requireElement, setText } from "./dom.ts";
import { byteCount } from "./format.ts";
import type { ScrollBack } from "./older-output.ts";
import { openSocket, type Socket } from "./socket.ts";
import { TerminalPane } from "./terminal.ts";
import { Timeline } from "./timeline.ts";
import { TypedLine } from "./typed-line.ts";

/** The marker for skipped output. It starts with CAN, which ends any escape sequence that the skip has cut. */
const skipMark = (bytes: number): string =>
  `\x18${RESET_MODES}\x1b[999B\r\n\x1b[7m ${byteCount(bytes)} skipped \x1b[m\r\n`;

/** Why nothing can be typed, in each state but "open". */
const NO_TYPING: Record<Exclude<ListedConnection["state"], "open">, string> = {
  reconnecting: "Unplugged. You can type when it is back",
  disconnected: "Unplugged. Ask the agent to reconnect it",
  lent: "Lent to another program. You can type when it is back",
  exited: "The program has ended",
  closed: "The connection is closed",
  unknown: "No answer from the server",
};

function bytesOf(base64: string): Uint8Array {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** The chosen connection: its terminal, charts and timeline. */
export class Console {
  connection: ListedConnection;
  readonly terminal: TerminalPane;
  readonly typedLine = new TypedLine();
  private readonly charts: Charts;
  private readonly timeline: Timeline;
  private readonly socket: Socket<ConnectionInput>;
  private readonly counts = element("span", "counts");
  private heading = "";
  private skipped = 0;
  private ended = false;

  /** `changed` asks for another call of `show`. */
  constructor(connection: ListedConnection, projectDir: string, changed: () => void, scrollBack: ScrollBack) {
    this.terminal = new TerminalPane(connection.key, (bytes) => this.type(bytes), changed, scrollBack);
    this.charts = new Charts(connection.name);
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
        this.typedLine.drop();
      },
    );
  }

  show(connection: ListedConnection, watchOnly: boolean): void {
    this.connection = connection;
    const { name, state, stopped, target, baud, guarded, received, sent, readOnly } = connection;
    const where = baud ? `${target} · ${baud} baud` : target;
    if (this.heading !== `${state} ${stopped} ${where} ${guarded}`) {
      this.heading = `${state} ${stopped} ${where} ${guarded}`;
      const guard = guarded ? [element("span", "tag", "guarded")] : [];
      const parts = [element("h2", "", name), stateBadge(connection), ...guard, element("code", "", where)];
      requireElement("#heading").replaceChildren(...parts, this.counts, requireElement("#log-open"));
    }
    setText(this.counts, `in ${byteCount(received)} · out ${byteCount(sent)}`);
    const acceptsInput = !watchOnly && !readOnly && !this.ended && state === "open";
    this.terminal.acceptsInput = acceptsInput;
    setText(requireElement("#keys"), state === "open" ? this.keysHint(acceptsInput) : NO_TYPING[state]);
    requireElement("#newest").hidden = this.terminal.showsNewest;
  }

  dispose(): void {
    this.socket.close();
    for (const pane of [this.terminal, this.charts, this.timeline]) pane.dispose();
  }

  private keysHint(acceptsInput: boolean): string {
    const { hasFocus, scrollsByKey, cutsScreen } = this.terminal;
    const howToType = scrollsByKey ? "Press Enter to type" : hasFocus ? "Ctrl-] leaves the terminal" : "Click to type";
    const hints = [
      acceptsInput ? howToType : "Read-only",
      acceptsInput && !scrollsByKey && this.connection.guarded && "Enter sends a line through the guard",
      scrollsByKey && "Arrow keys scroll",
      cutsScreen && "Scroll for the rest of the screen",
    ];
    return hints.filter(Boolean).join(". ");
  }

  private type(typed: string): void {
    const fits = typed.length <= MAX_TYPED_BYTES;
    setText(
      requireElement("#note"),
      fits ? "" : `Not sent: a paste is at most ${MAX_TYPED_BYTES} bytes. Use benchwire transfer.`,
    );
    if (fits) this.socket.send({ typed });
  }

  private take(message: ConnectionMessage): void {
    if (!("output" in message)) this.typedLine.take(message);
    else {
      const { skipped, picture, output } = message;
      this.skipped += skipped;
      if (skipped > 0)
        setText(requireElement("#skipped"), `${byteCount(this.skipped)} skipped to keep up. The history has it.`);
      const before = (skipped > 0 ? skipMark(skipped) : "") + picture;
      this.terminal.write(before, bytesOf(output), message, () => {
        this.terminal.older.shown(message.end, message.hasOlder);
        this.socket.send({ shown: true });
      });
      this.timeline.add(message.entries, message.entriesOmitted);
    }
  }
}

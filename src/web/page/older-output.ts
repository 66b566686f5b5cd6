import type { IMarker, Terminal } from "@xterm/xterm";
import { requireElement } from "./dom.ts";
import { isKeyF } from "./find-key.ts";

const notice = requireElement("#older");

/** Opens the history at the line that is `linesUp` lines before the journal offset `end`. */
export type ScrollBack = (end: number, linesUp: number) => void;

/** Joins a terminal to the history: at its oldest line it says that the journal has more, and scrolls on into that. */
export class OlderOutput {
  private readonly terminal: Terminal;
  private readonly scrollBack: ScrollBack;
  /** xterm.js disposes of a marker when its line is erased or leaves the scrollback. */
  private readonly firstLine: IMarker | undefined;
  private isPartial = false;
  private end = 0;

  /** Its listeners must come before those that scroll the terminal. `signal` removes them. */
  constructor(terminal: Terminal, scrollBack: ScrollBack, signal: AbortSignal) {
    this.terminal = terminal;
    this.scrollBack = scrollBack;
    this.firstLine = terminal.registerMarker();
    const pane = requireElement("#terminal");
    const options = { capture: true, signal };
    pane.addEventListener(
      "wheel",
      ({ deltaY, ctrlKey }) => deltaY < 0 && !ctrlKey && this.isAtTop && pane.scrollTop === 0 && this.open(),
      { ...options, passive: true },
    );
    pane.addEventListener("keydown", (event) => this.press(event), options);
    notice.addEventListener("click", () => this.open(), options);
    notice.hidden = true;
    terminal.onRender(() => {
      notice.hidden = !this.isAtTop;
    });
  }

  /** Call when the terminal has shown the output up to `end`. `isPartial` is true if some before it was left out. */
  shown(end: number, isPartial: boolean): void {
    this.end = end;
    this.isPartial ||= isPartial;
  }

  private get isAtTop(): boolean {
    const { type, viewportY, baseY } = this.terminal.buffer.active;
    return type === "normal" && baseY > 0 && viewportY === 0 && (this.isPartial || this.firstLine?.isDisposed === true);
  }

  private open(): void {
    const buffer = this.terminal.buffer.normal;
    let lines = 0;
    for (let row = buffer.baseY + buffer.cursorY; row > 0; row--) if (!buffer.getLine(row)?.isWrapped) lines++;
    this.scrollBack(this.end, lines);
  }

  private press(event: KeyboardEvent): void {
    const { key, shiftKey, ctrlKey, altKey } = event;
    const isTyping = event.target === this.terminal.textarea && !this.terminal.options.disableStdin;
    const scrollsUp = isTyping ? shiftKey && key === "PageUp" : key === "PageUp" || key === "ArrowUp";
    if (scrollsUp && this.isAtTop) this.open();
    // Ctrl-F opens the search, so its byte has another key.
    else if (isTyping && ctrlKey && altKey && isKeyF(event)) this.terminal.input("\x06");
    else return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

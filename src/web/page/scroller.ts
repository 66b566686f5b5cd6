import type { Terminal } from "@xterm/xterm";

const SIDEWAYS_COLUMNS = 8;
/** A browser goes on scrolling for a while after a turn of the wheel. */
const GESTURE_MS = 1000;
/** The longest that a program takes to draw its screen once. */
const REDRAW_MS = 2000;

/** xterm.js's private core. */
interface TerminalCore {
  /** The public modes do not say whether the cursor is shown. */
  coreService: { isCursorHidden: boolean };
  /** The public `scrollLines` starts from the scroll bar's place, which follows a resize only at the next frame. */
  _bufferService: { scrollLines(rows: number): void };
}

/** The scroll position nearest to `position` at which a view of `length` shows all from `start` to `end`. */
const nearest = (position: number, length: number, start: number, end: number): number =>
  Math.min(start, Math.max(position, end - length));

/**
 * Scrolls the terminal, and keeps the newest output in view until the person scrolls away from it. Two things scroll:
 * xterm.js through its old rows, and the pane over a program's screen that is larger than the pane.
 */
export class Scroller {
  /** False while the person has scrolled away from the newest output. */
  following = true;
  /** How many rows of a drawn screen have text, and are out of view. The newest output may be in any of them. */
  hiddenRows = 0;
  private readonly terminal: Terminal;
  private readonly pane: HTMLElement;
  private readonly changed: () => void;
  private frame: number | undefined;
  /** When the person last used the wheel, a key or the pointer. Undefined once that can scroll no more. */
  private touchedMs: number | undefined;
  /** Where the pane and the cursor were at the last frame. */
  private last = { scrollTop: 0, cursorX: 0 };
  /** True if a program has begun a new screen since the last frame. */
  private newScreen = false;
  /** True from a move of the cursor to a row, until lines scroll the screen again. */
  private placed = false;
  /** Set while a program such as top redraws with a hidden cursor, whose place then means nothing. */
  private redraw: { beganMs: number; lines: number } | undefined;

  /** `changed` is called when `following` or `hiddenRows` changes. `signal` removes the listeners. */
  constructor(terminal: Terminal, pane: HTMLElement, changed: () => void, signal: AbortSignal) {
    [this.terminal, this.pane, this.changed] = [terminal, pane, changed];
    const soon = (): void => this.settleSoon();
    terminal.buffer.onBufferChange(() => (this.placed = false));
    terminal.onScroll(soon);
    terminal.onWriteParsed(soon);
    terminal.parser.registerCsiHandler({ final: "H" }, ([row]) => {
      // A move past the last row only asks for the size.
      this.placed ||= Number(row) > 1 && Number(row) <= terminal.rows;
      if (!this.cursorHidden) return false;
      this.newScreen ||= !this.redraw && terminal.buffer.active.type === "normal";
      this.redraw = { beganMs: performance.now(), lines: 0 };
      return false;
    });
    terminal.onLineFeed(() => {
      const { redraw } = this;
      if (terminal.buffer.active.cursorY === terminal.rows - 1) this.placed = false;
      // More lines than a screen has, or lines that come later, are a log that was started on a clear screen.
      if (redraw && (++redraw.lines > terminal.rows || performance.now() - redraw.beganMs > REDRAW_MS))
        this.redraw = undefined;
    });
    terminal.parser.registerCsiHandler({ final: "J" }, ([part]) => {
      this.newScreen ||= part === 2;
      return false;
    });
    const options = { signal, capture: true, passive: true };
    pane.addEventListener("scroll", soon, options);
    pane.addEventListener("pointerdown", () => this.touch(), options);
    pane.addEventListener("wheel", (event) => this.turnWheel(event), options);
    signal.addEventListener("abort", () => cancelAnimationFrame(this.frame ?? 0));
  }

  /** True if the pane cuts off the sides of the screen, or rows that are not merely older output. */
  get cutsScreen(): boolean {
    const { pane } = this;
    if (!pane.matches(".sized")) return false;
    const isTooTall = this.isDrawn && pane.scrollHeight > pane.clientHeight + this.cell.padding;
    return isTooTall || pane.scrollWidth > pane.clientWidth;
  }

  /** Goes to the newest output, and stays there. */
  follow(): void {
    this.touchedMs = undefined;
    this.setFollowing(true);
    this.resized();
  }

  /** Resizes the terminal, and keeps old output in its place while the person reads it. xterm.js keeps the last row. */
  resize(cols: number, rows: number): void {
    const { terminal } = this;
    const { active } = terminal.buffer;
    let row = active.viewportY;
    const isReading = row < active.baseY;
    // A change of width may delete the rows that continue a line, and their markers with them.
    while (cols !== terminal.cols && row > 0 && active.getLine(row)?.isWrapped) row--;
    const top = isReading ? terminal.registerMarker(row - active.baseY - active.cursorY) : undefined;
    terminal.resize(cols, rows);
    // A marker whose line has left the scrollback is at -1.
    if (top) this.core._bufferService.scrollLines(top.line - active.viewportY);
    top?.dispose();
  }

  /** Call it when the pane or the terminal has changed size, which may scroll either. */
  resized(): void {
    this.last.scrollTop = this.pane.scrollTop;
    this.settleSoon();
  }

  /** Scrolls as `key` says. Returns false if it is not a key that scrolls. */
  press(key: string): boolean {
    const { terminal, pane, cell } = this;
    const page = Math.max(1, Math.floor(pane.clientHeight / cell.height) - 1);
    const all = terminal.buffer.active.length;
    const rows = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -all }[key];
    const cols = { ArrowLeft: -SIDEWAYS_COLUMNS, ArrowRight: SIDEWAYS_COLUMNS }[key];
    if (rows) this.scrollRows(rows);
    else if (cols) pane.scrollLeft += cols * cell.width;
    else if (key === "End") this.follow();
    else return false;
    return true;
  }

  /** True if a program draws anywhere on the screen, and does not just add lines at its end. */
  private get isDrawn(): boolean {
    return this.placed || this.redraw !== undefined || this.terminal.buffer.active.type === "alternate";
  }

  private get core(): TerminalCore {
    return (this.terminal as unknown as { _core: TerminalCore })._core;
  }

  private get cursorHidden(): boolean {
    return this.core.coreService.isCursorHidden;
  }

  /** A character's size, and the padding above and below the rows. */
  private get cell(): { width: number; height: number; padding: number } {
    const { element, rows, cols } = this.terminal;
    const { offsetWidth = 0, offsetHeight = 0 } = element?.querySelector<HTMLElement>(".xterm-screen") ?? {};
    return {
      width: offsetWidth / cols,
      height: offsetHeight / rows,
      padding: (element?.offsetHeight ?? 0) - offsetHeight,
    };
  }

  /** Keeps a turn of the wheel from xterm.js while the pane can take it. xterm.js would send it to a program. */
  private turnWheel(event: WheelEvent): void {
    const { deltaX, deltaY, shiftKey } = event;
    const { scrollTop, scrollHeight, clientHeight } = this.pane;
    const { viewportY, baseY } = this.terminal.buffer.active;
    const hasRoom = deltaY < 0 ? scrollTop > 0 : viewportY === baseY && scrollTop + clientHeight < scrollHeight - 1;
    const sideways = shiftKey || Math.abs(deltaX) > Math.abs(deltaY);
    if (this.pane.matches(".sized") && (sideways || hasRoom)) event.stopPropagation();
    this.touch();
  }

  private touch(): void {
    this.touchedMs = performance.now();
    this.settleSoon();
  }

  /** The pane takes the first rows of a move up, and the last rows of a move down. */
  private scrollRows(rows: number): void {
    const { terminal, pane, cell } = this;
    const { baseY, viewportY } = terminal.buffer.active;
    this.touch();
    const oldRows =
      rows < 0 ? Math.min(0, rows + Math.round(pane.scrollTop / cell.height)) : Math.min(rows, baseY - viewportY);
    pane.scrollTop += (rows < 0 ? rows : rows - oldRows) * cell.height;
    terminal.scrollLines(oldRows);
  }

  private settleSoon(): void {
    this.frame ??= requestAnimationFrame(() => this.settle());
  }

  private settle(): void {
    const { terminal, pane, last } = this;
    const { viewportY, baseY, cursorX } = terminal.buffer.active;
    const sized = pane.matches(".sized");
    if (!this.cursorHidden) this.redraw = undefined;
    const inOldRows = viewportY < baseY;
    // A change of layout also scrolls the pane, and xterm.js itself. Only the person's scrolling ends the following.
    const byPerson = this.touchedMs !== undefined || pane.matches(":active");
    const scrolled = byPerson && (inOldRows || (sized && pane.scrollTop !== last.scrollTop));
    if (scrolled || !this.following) this.setFollowing(!inOldRows && (!sized || this.cursorInView()));
    if (this.following && inOldRows) terminal.scrollToBottom();
    if (this.following && sized && !scrolled) this.revealCursor();
    this.last = { scrollTop: sized ? pane.scrollTop : 0, cursorX };
    if (performance.now() - (this.touchedMs ?? 0) > GESTURE_MS) this.touchedMs = undefined;
    this.newScreen = false;
    this.frame = undefined;
    const hiddenRows = sized && this.isDrawn ? this.countHiddenRows() : 0;
    if (hiddenRows === this.hiddenRows) return;
    this.hiddenRows = hiddenRows;
    this.changed();
  }

  /** A row counts as hidden if its middle is. */
  private countHiddenRows(): number {
    const { terminal, pane } = this;
    const { active } = terminal.buffer;
    const { height, padding } = this.cell;
    let count = 0;
    for (let row = 0; row < terminal.rows; row++) {
      const middle = (row + 0.5) * height + padding / 2 - pane.scrollTop;
      const isHidden = middle < 0 || middle > pane.clientHeight;
      if (
        isHidden &&
        active
          .getLine(active.baseY + row)
          ?.translateToString()
          .trim()
      )
        count++;
    }
    return count;
  }

  private setFollowing(following: boolean): void {
    if (following === this.following) return;
    this.following = following;
    this.changed();
  }

  private cursorInView(): boolean {
    const { height, padding } = this.cell;
    const below = this.terminal.buffer.active.cursorY * height - this.pane.scrollTop;
    return this.redraw !== undefined || (below >= -padding && below + height + padding / 2 <= this.pane.clientHeight);
  }

  private revealCursor(): void {
    const { terminal, pane } = this;
    const { type, cursorX, cursorY, baseY } = terminal.buffer.active;
    if (this.newScreen) pane.scrollTop = 0;
    if (this.redraw) return;
    const { width, height, padding } = this.cell;
    // A shell may list completions below its cursor.
    let lastRow = type === "normal" ? terminal.rows - 1 : cursorY;
    while (lastRow > cursorY && !terminal.buffer.active.getLine(baseY + lastRow)?.translateToString(true)) lastRow--;
    const from = type === "normal" ? 0 : pane.scrollTop;
    pane.scrollTop = nearest(from, pane.clientHeight, cursorY * height, (lastRow + 1) * height + padding);
    // Only a move of the cursor scrolls sideways, so that a person can read the ends of lines while more arrive.
    if (cursorX !== this.last.cursorX)
      pane.scrollLeft = Math.max(0, (cursorX + SIDEWAYS_COLUMNS / 2) * width - pane.clientWidth);
  }
}

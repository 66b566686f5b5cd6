import type { Terminal } from "@xterm/xterm";

const SIDEWAYS_COLUMNS = 8;

/** xterm.js's private core. Its public modes do not say whether the cursor is shown. */
interface TerminalCore {
  coreService: { isCursorHidden: boolean };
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
  private readonly terminal: Terminal;
  private readonly pane: HTMLElement;
  private readonly changed: () => void;
  private frame: number | undefined;
  /** True if the person has used the wheel, a key or the pointer since the last frame. */
  private touched = false;
  /** Where the pane and the cursor were at the last frame. */
  private last = { scrollTop: 0, cursorX: 0 };
  private cleared = false;
  /** True while a program such as top redraws with a hidden cursor, whose place then means nothing. */
  private redrawing = false;

  /** `changed` is called when `following` changes. `signal` removes the listeners. */
  constructor(terminal: Terminal, pane: HTMLElement, changed: () => void, signal: AbortSignal) {
    [this.terminal, this.pane, this.changed] = [terminal, pane, changed];
    const soon = (): void => this.settleSoon();
    terminal.onScroll(soon);
    terminal.onWriteParsed(soon);
    terminal.parser.registerCsiHandler({ final: "H" }, () => {
      this.redrawing ||= this.cursorHidden;
      return false;
    });
    terminal.parser.registerCsiHandler({ final: "J" }, ([part]) => {
      this.cleared ||= part === 2;
      return false;
    });
    // On the alternate screen, xterm.js would take every turn of the wheel for the program.
    terminal.attachCustomWheelEventHandler(
      ({ deltaY, shiftKey }) => !shiftKey && deltaY !== 0 && !this.paneCanScroll(deltaY),
    );
    const options = { signal, capture: true, passive: true };
    pane.addEventListener("scroll", soon, options);
    for (const name of ["pointerdown", "wheel"]) pane.addEventListener(name, () => this.touch(), options);
    signal.addEventListener("abort", () => cancelAnimationFrame(this.frame ?? 0));
  }

  /** Goes to the newest output, and stays there. */
  follow(): void {
    this.setFollowing(true);
    this.resized();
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
    const rows = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -terminal.buffer.active.length }[
      key
    ];
    const cols = { ArrowLeft: -SIDEWAYS_COLUMNS, ArrowRight: SIDEWAYS_COLUMNS }[key];
    if (rows) this.scrollRows(rows);
    else if (cols) pane.scrollLeft += cols * cell.width;
    else if (key === "End") this.follow();
    else return false;
    return true;
  }

  private get cursorHidden(): boolean {
    return (this.terminal as unknown as { _core: TerminalCore })._core.coreService.isCursorHidden;
  }

  /** A character's size, and the terminal's padding: what it has beside its rows and columns. */
  private get cell(): { width: number; height: number; padding: number } {
    const { element, rows, cols } = this.terminal;
    const { offsetWidth = 0, offsetHeight = 0 } = element?.querySelector<HTMLElement>(".xterm-screen") ?? {};
    return {
      width: offsetWidth / cols,
      height: offsetHeight / rows,
      padding: (element?.offsetHeight ?? 0) - offsetHeight,
    };
  }

  private paneCanScroll(direction: number): boolean {
    const { scrollTop, scrollHeight, clientHeight } = this.pane;
    return this.pane.matches(".sized") && (direction < 0 ? scrollTop > 0 : scrollTop + clientHeight < scrollHeight - 1);
  }

  private touch(): void {
    this.touched = true;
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
    this.redrawing &&= this.cursorHidden;
    const inOldRows = viewportY < baseY;
    const paneMoved = sized && pane.scrollTop !== last.scrollTop;
    // xterm.js also scrolls by itself, when it was resized out of sight. Only the person's scrolling ends the following.
    if (paneMoved || !this.following || (inOldRows && (this.touched || pane.matches(":active"))))
      this.setFollowing(!inOldRows && (!sized || this.cursorInView()));
    if (this.following && inOldRows) terminal.scrollToBottom();
    if (this.following && sized && !paneMoved) this.revealCursor();
    this.last = { scrollTop: sized ? pane.scrollTop : 0, cursorX };
    this.touched = this.cleared = false;
    this.frame = undefined;
  }

  private setFollowing(following: boolean): void {
    if (following === this.following) return;
    this.following = following;
    this.changed();
  }

  private cursorInView(): boolean {
    const { height, padding } = this.cell;
    const below = this.terminal.buffer.active.cursorY * height - this.pane.scrollTop;
    return this.redrawing || (below >= -padding && below + height + padding / 2 <= this.pane.clientHeight);
  }

  private revealCursor(): void {
    const { terminal, pane } = this;
    const { type, cursorX, cursorY, baseY } = terminal.buffer.active;
    if (this.cleared) pane.scrollTop = 0;
    if (this.redrawing) return;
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

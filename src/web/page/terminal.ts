import { FitAddon } from "@xterm/addon-fit";
import { type IFunctionIdentifier, type ITheme, Terminal } from "@xterm/xterm";
import type { Update } from "../../ipc/views.ts";
import { clampCounts } from "../../text/clamp-counts.ts";
import type { TerminalSize } from "../../transport/transport.ts";
import { darkScheme, requireElement, styleValue } from "./dom.ts";
import { OlderOutput, type ScrollBack } from "./older-output.ts";
import { Scroller } from "./scroller.ts";
import { restoreSelection, type SavedSelection, saveSelection } from "./selection.ts";

/** A program that does not fit gets the smaller font. If it still does not fit, the pane scrolls. */
const [FONT_PX, SMALL_FONT_PX] = [13, 12];
const COLOURS = ["red", "green", "yellow", "blue", "magenta", "cyan"] as const;
const QUERIES: IFunctionIdentifier[] = [
  { final: "c" },
  { prefix: ">", final: "c" },
  { prefix: ">", final: "q" },
  { final: "n" },
  { prefix: "?", final: "n" },
  { intermediates: "$", final: "p" },
  { prefix: "?", intermediates: "$", final: "p" },
];
/** The OSC commands to ignore: colours, which a device can query, and hyperlinks. */
const IGNORED_COMMANDS = [4, 8, 10, 11, 12];
const FOCUS_REPORTS = ["\x1b[I", "\x1b[O"];
const MOUSE_REPORT = "\x1b[<";

function theme(): ITheme {
  const [background, foreground] = [styleValue("screen"), styleValue("text")];
  const colours = Object.fromEntries(COLOURS.map((name) => [name, styleValue(name)]));
  return {
    ...colours,
    background,
    foreground,
    cursor: foreground,
    selectionBackground: styleValue("selection"),
    scrollbarSliderBackground: styleValue("line"),
  };
}

/**
 * Stops xterm.js from answering a device's queries. The bench answers them, and a second answer would count as typing.
 */
function ignoreQueries({ parser }: Terminal): void {
  for (const query of QUERIES) parser.registerCsiHandler(query, () => true);
  for (const command of IGNORED_COMMANDS) parser.registerOscHandler(command, () => true);
  parser.registerDcsHandler({ intermediates: "$", final: "q" }, () => true);
}

/** What an update says about the far end's terminal. */
type FarEnd = Pick<Update, "size" | "resizable">;

const pane = requireElement("#terminal");

/** What was selected on each connection when the person left it. */
const selections = new Map<string, SavedSelection | undefined>();

/**
 * The terminal and its pane. Tab stops at the pane, where keys scroll. Enter or a click goes in to type, and Ctrl-]
 * comes back out.
 */
export class TerminalPane {
  readonly older: OlderOutput;
  private readonly key: string;
  private readonly terminal: Terminal;
  private readonly scroller: Scroller;
  private readonly fitter = new FitAddon();
  private readonly disposed = new AbortController();
  private readonly resizes = new ResizeObserver(() => this.fit());
  private readonly sightings = new IntersectionObserver((changes) => {
    this.inSight = changes.at(-1)?.isIntersecting ?? true;
    this.fit();
  });
  private inSight = true;
  private far: FarEnd | undefined;
  /** True once a port has put its cursor at a row and column, as a dashboard does. */
  private addressed = false;

  /**
   * `key` names the connection. `typed` gets one character for each byte. `changed` is called when the focus has
   * moved, or `showsNewest` or `hiddenRows` has changed.
   */
  constructor(key: string, typed: (bytes: string) => void, changed: () => void, scrollBack: ScrollBack) {
    const terminal = new Terminal({
      fontFamily: styleValue("mono"),
      fontSize: FONT_PX,
      /** @limit Lines of scrollback in the page's terminal. @past The oldest go. */
      scrollback: 10_000,
      minimumContrastRatio: 4.5,
      disableStdin: true,
      theme: theme(),
      // xterm.js would flood the browser's console with complaints about binary output.
      logLevel: "off",
    });
    const { signal } = this.disposed;
    this.key = key;
    this.terminal = terminal;
    this.older = new OlderOutput(terminal, scrollBack, signal);
    this.scroller = new Scroller(terminal, pane, changed, signal);
    terminal.loadAddon(this.fitter);
    ignoreQueries(terminal);
    clampCounts(terminal);
    terminal.onData((keys) => {
      if (FOCUS_REPORTS.includes(keys)) return;
      if (!keys.startsWith(MOUSE_REPORT)) this.scroller.follow();
      typed(Array.from(new TextEncoder().encode(keys), (byte) => String.fromCharCode(byte)).join(""));
    });
    terminal.onBinary(typed);
    pane.classList.remove("full-screen");
    terminal.buffer.onBufferChange(({ type }) => {
      pane.classList.toggle("full-screen", type === "alternate");
      if (!this.far?.resizable) this.fit();
    });
    terminal.parser.registerCsiHandler({ final: "H" }, ([row, col]) => this.beforeMove(Number(row), Number(col)));
    terminal.attachCustomKeyEventHandler((event) => this.isForDevice(event));
    terminal.open(pane);
    terminal.textarea?.setAttribute("tabindex", "-1");
    // Clear the selection after a copy, so that the next Ctrl-C goes to the device.
    terminal.element?.addEventListener("copy", () => terminal.clearSelection());
    pane.addEventListener("keydown", (event) => this.takeKey(event), { signal, capture: true });
    pane.addEventListener("click", () => terminal.focus(), { signal });
    for (const name of ["focusin", "focusout"]) pane.addEventListener(name, changed, { signal });
    requireElement("#newest").addEventListener("click", () => this.followAndFocus(), { signal });
    darkScheme.addEventListener("change", () => (terminal.options.theme = theme()), { signal });
    this.resizes.observe(pane);
    this.sightings.observe(pane);
  }

  set acceptsInput(accepts: boolean) {
    this.terminal.options.disableStdin = !accepts;
  }

  get showsNewest(): boolean {
    return this.scroller.following;
  }

  get hiddenRows(): number {
    return this.scroller.hiddenRows;
  }

  get hasFocus(): boolean {
    return pane.contains(document.activeElement);
  }

  get cutsScreen(): boolean {
    return this.scroller.cutsScreen;
  }

  /** True while the keyboard is at the pane, and not in the terminal. */
  get scrollsByKey(): boolean {
    return document.activeElement === pane;
  }

  /** Writes `picture` and then `output`, and calls `done` once both are parsed. */
  write(picture: string, output: Uint8Array, { size, resizable }: FarEnd, done: () => void): void {
    const { terminal, far, key } = this;
    this.far = { size, resizable };
    if (size.cols !== far?.size.cols || size.rows !== far.size.rows) this.fit();
    terminal.write(picture);
    terminal.write(output, () => {
      restoreSelection(terminal, selections.get(key));
      selections.delete(key);
      done();
    });
  }

  focus(): void {
    this.terminal.focus();
  }

  dispose(): void {
    if (this.terminal.hasSelection()) selections.set(this.key, saveSelection(this.terminal));
    this.disposed.abort();
    this.resizes.disconnect();
    this.sightings.disconnect();
    this.terminal.dispose();
  }

  private followAndFocus(): void {
    this.scroller.follow();
    pane.focus({ preventScroll: true });
  }

  /**
   * Makes room for a port's dashboard at its first move of the cursor. A move past the edge only asks for the size.
   * Returns false, so that xterm.js then makes the move.
   */
  private beforeMove(row: number, col: number): false {
    const { far } = this;
    if (this.addressed || far?.resizable !== false || !(row <= far.size.rows && col <= far.size.cols)) return false;
    this.addressed = this.terminal.buffer.active.type === "normal";
    if (this.addressed) this.fit();
    return false;
  }

  /** How many characters of the usual font the pane holds. */
  private measure(): TerminalSize | undefined {
    // xterm.js does not measure itself while it is out of sight, and a resize then would scroll it back.
    if (!this.inSight || pane.clientHeight === 0) return undefined;
    this.terminal.options.fontSize = FONT_PX;
    return this.fitter.proposeDimensions();
  }

  /**
   * A program keeps its own size, since watching must not resize it, and so does a port's full-screen program. A port's
   * lines fill the pane, and its dashboard gets at least the size that it draws for.
   */
  private fit(): void {
    const { terminal, far, addressed } = this;
    if (!far) return;
    const { size } = far;
    const selection = saveSelection(terminal);
    const room = this.measure();
    const keepsSize = far.resizable || terminal.buffer.active.type === "alternate";
    // Much firmware ends its lines with LF alone.
    terminal.options.convertEol = !keepsSize;
    pane.classList.toggle("sized", keepsSize || addressed);
    if (keepsSize) {
      if (room && (room.cols < size.cols || room.rows < size.rows)) terminal.options.fontSize = SMALL_FONT_PX;
      this.scroller.resize(size.cols, size.rows);
    } else if (room) {
      const least = addressed ? size : room;
      this.scroller.resize(Math.max(room.cols, least.cols), Math.max(room.rows, least.rows));
    }
    // A resize clears the selection.
    if (!terminal.hasSelection()) restoreSelection(terminal, selection);
    this.scroller.resized();
  }

  private get typing(): boolean {
    return !this.scrollsByKey && !this.terminal.options.disableStdin;
  }

  /** Takes the keys that are for the pane, before xterm.js sees them. */
  private takeKey(event: KeyboardEvent): void {
    const { key, ctrlKey, shiftKey, altKey, metaKey } = event;
    const scrolls = this.typing ? shiftKey && key.startsWith("Page") : !altKey && !metaKey;
    if (ctrlKey && key === "]") pane.focus({ preventScroll: true });
    else if (key === "Enter" && this.scrollsByKey && !this.terminal.options.disableStdin) this.focus();
    else if (!scrolls || !this.scroller.press(key)) return;
    event.preventDefault();
    event.stopPropagation();
  }

  private isForDevice({ ctrlKey, key }: KeyboardEvent): boolean {
    // Copying must not interrupt the device.
    return this.typing && !(ctrlKey && key === "c" && this.terminal.hasSelection());
  }
}

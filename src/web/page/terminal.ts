import { FitAddon } from "@xterm/addon-fit";
import { type IFunctionIdentifier, type ITheme, Terminal } from "@xterm/xterm";
import type { TerminalSize } from "../../transport/transport.ts";
import { darkScheme, requireElement, styleValue } from "./dom.ts";

const [FONT_PX, SMALLEST_FONT_PX] = [13, 9];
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

export class TerminalPane {
  private readonly terminal: Terminal;
  private readonly fitter = new FitAddon();
  private readonly resizes = new ResizeObserver(() => this.fit());
  private size: TerminalSize | undefined;
  private readonly recolour = (): void => {
    this.terminal.options.theme = theme();
  };

  /** `typed` gets one character for each byte. */
  constructor(typed: (bytes: string) => void) {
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
    this.terminal = terminal;
    terminal.loadAddon(this.fitter);
    ignoreQueries(terminal);
    terminal.onData((keys) => {
      if (FOCUS_REPORTS.includes(keys)) return;
      typed(Array.from(new TextEncoder().encode(keys), (byte) => String.fromCharCode(byte)).join(""));
    });
    terminal.onBinary(typed);
    terminal.attachCustomKeyEventHandler((event) => this.isForDevice(event));
    terminal.open(requireElement("#terminal"));
    // Clear the selection after a copy, so that the next Ctrl-C goes to the device.
    terminal.element?.addEventListener("copy", () => terminal.clearSelection());
    this.resizes.observe(requireElement("#terminal"));
    darkScheme.addEventListener("change", this.recolour);
  }

  set acceptsInput(accepts: boolean) {
    this.terminal.options.disableStdin = !accepts;
  }

  /** `size` is the size of a program's terminal. The pane adopts it, since watching must not resize the program. */
  write(output: Uint8Array | string, size: TerminalSize | undefined, done?: () => void): void {
    if (size?.cols !== this.size?.cols || size?.rows !== this.size?.rows) {
      this.size = size;
      this.fit();
    }
    // Much firmware ends its lines with LF alone.
    this.terminal.options.convertEol = size === undefined;
    this.terminal.write(output, done);
  }

  focus(): void {
    this.terminal.focus();
  }

  dispose(): void {
    darkScheme.removeEventListener("change", this.recolour);
    this.resizes.disconnect();
    this.terminal.dispose();
  }

  private fit(): void {
    const { terminal, fitter, size } = this;
    terminal.options.fontSize = FONT_PX;
    const room = fitter.proposeDimensions();
    if (size && room) {
      const scale = Math.min(1, room.cols / size.cols, room.rows / size.rows);
      terminal.options.fontSize = Math.max(SMALLEST_FONT_PX, Math.floor(FONT_PX * scale));
      terminal.resize(size.cols, size.rows);
    } else fitter.fit();
  }

  private isForDevice({ ctrlKey, key }: KeyboardEvent): boolean {
    if (ctrlKey && key === "]") requireElement("#approvals-title").focus();
    // Copying must not interrupt the device.
    else return !this.terminal.options.disableStdin && !(ctrlKey && key === "c" && this.terminal.hasSelection());
    return false;
  }
}

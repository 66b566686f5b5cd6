/** A stretch of the journal in which the alternate screen was shown, with the sequences that enter and leave it. */
export interface FullScreenSpan {
  from: number;
  to: number;
}

interface Setting {
  /** The escape sequence, without its ESC. */
  sequence: string;
  /** The journal offset after it. */
  end: number;
}

const SPANS_KEPT = 32;
/** How many changes of colour are kept since the last reset. A later one mostly overrides an earlier one. */
const COLOURS_KEPT = 8;

const SCREEN_MODES = ["?47", "?1047", "?1049"];
const MOUSE_MODES = ["?9", "?1000", "?1002", "?1003", "?1006", "?1016"];
/** Insert, newline, cursor keys, wrap, cursor blink and visibility, reverse wrap, keypad, focus and bracketed paste. */
const MODES = new Set(["4", "20", "?1", "?7", "?12", "?25", "?45", "?66", "?1004", "?2004", ...MOUSE_MODES]);
/** The character set G0 is left out: programs change it only for a moment, and noise would change it for good. */
const OTHER_SETTINGS = /^(?:(?<keypad>[=>])|(?<shape>\[\d* q)|(?<region>\[[\d;]*r)|(?<g1>\).))$/;

/** Undoes all that a program may have set, and keeps the text of the main screen and the cursor's place in it. */
export const RESET_MODES =
  "\x1b7\x1b[?1049l\x1b7\x1b[r\x1b[?6l\x1b8\x1b[m\x1b(B\x0f\x1b>\x1b[0 q\x1b[4;20l\x1b[?7;25h\x1b[?1;9;45;1000;1002;1003;1004;1006;1016;2004l";

/**
 * Remembers what a program has set on its terminal, and where. A viewer that starts in the middle of the output needs
 * those settings, however long ago they were made.
 */
export class TerminalModes {
  /** The offset after the last escape sequence. */
  lastEnd = 0;
  /** The offset after the last move of the cursor to a given row and column of the main screen. */
  addressedAt = 0;
  /** Oldest first. The last one ends at Infinity while the alternate screen is shown. */
  readonly spans: FullScreenSpan[] = [];
  /** In the order in which they were made, since some modes override others. */
  private readonly settings = new Map<string, Setting>();
  private readonly colours: Setting[] = [];

  get fullScreen(): boolean {
    return this.spans.at(-1)?.to === Infinity;
  }

  get hasScrollRegion(): boolean {
    return this.settings.has("region");
  }

  /** `mode` is a number, after a question mark if it is a private mode. */
  isSet(mode: string): boolean {
    return this.settings.get(mode)?.sequence.endsWith("h") ?? false;
  }

  spanAt(offset: number): FullScreenSpan | undefined {
    return this.spans.find(({ from, to }) => from < offset && offset < to);
  }

  /** The sequences of the settings that have stood since `offset`. The output after it makes the others. */
  standingAt(offset: number): string {
    return (
      [...this.settings.values(), ...this.colours]
        .filter(({ end }) => end <= offset)
        // Setting the scroll region moves the cursor, so save and restore it.
        .map(({ sequence }) => (sequence.endsWith("r") ? `\x1b7\x1b${sequence}\x1b8` : `\x1b${sequence}`))
        .join("")
    );
  }

  /** A terminal drops its scroll region when it is resized. */
  resized(): void {
    this.settings.delete("region");
  }

  /** Takes one escape sequence, without its ESC. `end` is the journal offset after it. */
  escape(sequence: string, end: number): void {
    this.lastEnd = end;
    const action = sequence.at(-1);
    if (action === "m") this.setColour(sequence, end);
    else if (action === "h" || action === "l") this.setModes(sequence, end);
    else if (action === "H" || action === "f") this.address(sequence, end);
    else if (sequence === "[!p") this.softReset();
    else if (sequence === "c") this.fullReset(end);
    else if (sequence === "[r") this.settings.delete("region");
    else {
      const groups = Object.entries(OTHER_SETTINGS.exec(sequence)?.groups ?? {});
      for (const [name, matched] of groups) if (matched) this.set(name, sequence, end);
    }
  }

  private set(name: string, sequence: string, end: number): void {
    this.settings.delete(name);
    this.settings.set(name, { sequence, end });
  }

  private address(sequence: string, end: number): void {
    // A bare `[H` is part of clearing the screen, which shells do too.
    if (sequence.includes(";") && !this.fullScreen) this.addressedAt = end;
  }

  private setColour(sequence: string, end: number): void {
    if (sequence === "[m" || sequence === "[0m") this.colours.length = 0;
    // A sequence with a prefix, such as `[>4;2m`, sets no colour.
    else if (sequence.charAt(1) <= ";" && this.colours.push({ sequence, end }) > COLOURS_KEPT) this.colours.shift();
  }

  private setModes(sequence: string, end: number): void {
    const [, prefix, numbers, change] = /^\[(\??)([\d;]+)([hl])$/.exec(sequence) ?? [];
    for (const mode of numbers?.split(";").map((number) => prefix + number) ?? []) {
      if (MODES.has(mode)) this.set(mode, `[${mode}${change}`, end);
      else if (!SCREEN_MODES.includes(mode)) continue;
      else if (change === "h") this.enterFullScreen(end - sequence.length - 1);
      else this.leaveFullScreen(end);
    }
  }

  private enterFullScreen(from: number): void {
    if (this.fullScreen) return;
    if (this.spans.push({ from, to: Infinity }) > SPANS_KEPT) this.spans.shift();
    // Each screen has its own scroll region.
    this.settings.delete("region");
  }

  private leaveFullScreen(to: number): void {
    const span = this.spans.at(-1);
    if (span?.to !== Infinity) return;
    span.to = to;
    this.settings.delete("region");
  }

  private softReset(): void {
    for (const name of this.settings.keys()) if (!MOUSE_MODES.includes(name)) this.settings.delete(name);
    this.colours.length = 0;
  }

  private fullReset(end: number): void {
    this.leaveFullScreen(end);
    this.settings.clear();
    this.colours.length = 0;
  }
}

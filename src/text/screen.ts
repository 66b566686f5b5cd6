import type { ITerminalInitOnlyOptions, ITerminalOptions, Terminal } from "@xterm/headless";
import { Mutex } from "../base/mutex.ts";
import { ChunkSizer } from "../base/time-slices.ts";
import type { Block, JournalReader } from "../journal/records.ts";
import { clampCounts } from "./clamp-counts.ts";

export interface ScreenImage {
  text: string;
  /** The cursor of a screen, counted from 1. */
  cursor: {
    /** Its row. */
    row: number;
    /** Its column. */
    col: number;
  };
}

/**
 * The most output that is replayed to catch up. Programs repaint far more often than this.
 * @limit Output that a screen replays.
 * @past It is drawn from the newest.
 */
const REPLAY_BYTES = 1024 * 1024;
const CHUNK_BYTES = 64 * 1024;

/** A terminal without a window or scrollback. */
export async function openEmulator(options: ITerminalOptions & ITerminalInitOnlyOptions): Promise<Terminal> {
  const { default: xterm } = await import("@xterm/headless");
  const terminal = new xterm.Terminal({ ...options, scrollback: 0, allowProposedApi: true, logLevel: "off" });
  clampCounts(terminal);
  return terminal;
}

/** Writes output to a terminal, in pieces that leave the event loop free. */
export async function play(
  terminal: Terminal,
  blocks: Iterable<Block>,
  sizer = new ChunkSizer(CHUNK_BYTES),
): Promise<void> {
  for (const { bytes } of blocks) {
    for (let at = 0; at < bytes.length; ) {
      const piece = bytes.subarray(at, at + sizer.bytes);
      at += piece.length;
      // xterm.js parses a write asynchronously. An empty write before it tells when the parsing starts.
      let beganMs = 0;
      terminal.write(new Uint8Array(), () => {
        beganMs = performance.now();
      });
      await new Promise<void>((parsed) => terminal.write(piece, parsed));
      sizer.handled(piece.length, beganMs);
    }
  }
}

/** What a terminal would show now. It follows the journal only when asked, so an unused screen costs nothing. */
export class Screen {
  private terminal: Terminal | undefined;
  private position: number;
  private size: { rows: number; cols: number };
  private resizes: { offset: number; rows: number; cols: number }[] = [];
  private readonly journal: JournalReader;
  private readonly sizer = new ChunkSizer(CHUNK_BYTES);
  private readonly mutex = new Mutex();

  constructor(journal: JournalReader, start: number, size: { rows: number; cols: number }) {
    this.journal = journal;
    this.position = start;
    this.size = size;
  }

  resize(size: { rows: number; cols: number }): void {
    const offset = this.journal.end;
    this.resizes = [...this.resizes.filter((earlier) => earlier.offset < offset), { offset, ...size }];
  }

  /** Returns the screen as of `offset`. It cannot go back, so an offset that it has passed gives the latest screen. */
  at(offset: number): Promise<ScreenImage> {
    return this.mutex.runExclusive(undefined, async () => {
      this.terminal ??= await openEmulator(this.size);
      const { terminal } = this;
      this.position = Math.max(this.position, offset - REPLAY_BYTES);
      for (let [resize] = this.resizes; resize && resize.offset <= offset; [resize] = this.resizes) {
        this.resizes.shift();
        await this.playTo(terminal, resize.offset);
        terminal.resize(resize.cols, resize.rows);
      }
      await this.playTo(terminal, offset);
      const buffer = terminal.buffer.active;
      const row = (index: number): string =>
        buffer
          .getLine(buffer.baseY + index)
          ?.translateToString(true)
          .trimEnd() ?? "";
      return {
        text: Array.from({ length: terminal.rows }, (_, index) => row(index))
          .join("\n")
          .trimEnd(),
        cursor: { row: buffer.cursorY + 1, col: Math.min(buffer.cursorX + 1, terminal.cols) },
      };
    });
  }

  private async playTo(terminal: Terminal, to: number): Promise<void> {
    await play(terminal, this.journal.blocks(this.position, to), this.sizer);
    this.position = Math.max(this.position, to);
  }
}

import type { Terminal } from "@xterm/headless";
import { Mutex } from "../base/mutex.ts";
import { ChunkSizer } from "../base/time-slices.ts";
import type { JournalReader } from "../journal/records.ts";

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

/**
 * xterm.js's private core. The public `registerCsiHandler` passes a copy of the parameters, which cannot be clamped.
 */
interface TerminalCore {
  registerCsiHandler(id: { final: string }, handler: (csi: { params: Int32Array }) => boolean): void;
}

/** Clamps repeat counts. xterm.js loops that many times, so one `ESC[999999999L` would take it half an hour. */
function clampCounts(terminal: Terminal): Terminal {
  const { _core: core } = terminal as unknown as { _core: TerminalCore };
  for (const final of "LMSTIZb") {
    core.registerCsiHandler({ final }, ({ params }) => {
      params[0] = Math.min(params[0] ?? 0, "LMST".includes(final) ? terminal.rows : terminal.cols);
      return false;
    });
  }
  return terminal;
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
      const { default: xterm } = await import("@xterm/headless");
      this.terminal ??= clampCounts(
        new xterm.Terminal({ ...this.size, scrollback: 0, allowProposedApi: true, logLevel: "off" }),
      );
      const { terminal } = this;
      this.position = Math.max(this.position, offset - REPLAY_BYTES);
      for (let [resize] = this.resizes; resize && resize.offset <= offset; [resize] = this.resizes) {
        this.resizes.shift();
        await this.play(terminal, resize.offset);
        terminal.resize(resize.cols, resize.rows);
      }
      await this.play(terminal, offset);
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

  private async play(terminal: Terminal, to: number): Promise<void> {
    for (const { bytes } of this.journal.blocks(this.position, to)) {
      for (let at = 0; at < bytes.length; ) {
        const piece = bytes.subarray(at, at + this.sizer.bytes);
        at += piece.length;
        // xterm.js parses a write asynchronously. An empty write before it tells when the parsing starts.
        let beganMs = 0;
        terminal.write(new Uint8Array(), () => {
          beganMs = performance.now();
        });
        await new Promise<void>((parsed) => terminal.write(piece, parsed));
        this.sizer.handled(piece.length, beganMs);
      }
    }
    this.position = Math.max(this.position, to);
  }
}

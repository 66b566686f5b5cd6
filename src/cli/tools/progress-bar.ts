import type { Progress } from "../../base/jobs.ts";
import { printable } from "../tell.ts";

const CELLS = 24;
const ERASE_LINE = "\r\x1b[K";

/** A one-line progress bar on stderr. It draws nothing unless stderr is a terminal. */
export class ProgressBar {
  private shown = false;

  show({ message, fraction, elapsedMs }: Progress & { elapsedMs: number }): void {
    const { isTTY, columns } = process.stderr;
    if (!isTTY) return;
    const done = Math.min(1, fraction ?? 0);
    const bar = `[${"#".repeat(Math.round(done * CELLS)).padEnd(CELLS, "-")}] ${Math.floor(done * 100)}% `;
    const line = `${fraction === undefined ? "" : bar}${Math.floor(elapsedMs / 1000)} s  ${message}`;
    process.stderr.write(ERASE_LINE + printable(line.replace(/\s/g, " ")).slice(0, (columns || 80) - 1));
    this.shown = true;
  }

  clear(): void {
    if (this.shown) process.stderr.write(ERASE_LINE);
    this.shown = false;
  }
}

import { DATE_UNIT, momentOf, type Reading, readingOf } from "./readings.ts";

/** A row's values. An empty cell is NaN, and a word is undefined. */
export type Row = (Reading | undefined)[];

const LABEL = /^[\p{L}_][\p{L}\p{N}_ .%°/()[\]-]{0,63}$/u;
/** Words that mark a start-up message, which could otherwise pass for a header with that many columns. */
const STARTUP_MESSAGE =
  /\b(?:ready|ok|done|start(?:ing|ed)?|boot(?:ing|ed)?|init\w*|hello|found|failed|connected|is|to)\b|\.$/i;
const MAX_COLUMNS = 256;
/** Python's tuples and lists, also nested or side by side. */
const TUPLES = /^[[(][^:=,]*,[^:=]*[\])]$/;

/** Splits at one kind of separator only, so that `23,5;40,2` is not taken for four numbers. */
function cellsOf(line: string): string[] {
  const separator = [",\t", "\t", ";", ","].find((candidate) => line.includes(candidate)) ?? / +/;
  const cells = line.split(separator).map((cell) => cell.trim().replace(/^"(.*)"$/, "$1"));
  return cells.at(-1) === "" ? cells.slice(0, -1) : cells;
}

/** Names rows of bare numbers: by the header before them, or else "value 1" and so on, as the Arduino IDE does. */
export class Columns {
  private readonly headers = new Map<number, string[]>();
  private names: string[] = [];

  /** Parses a line that has only numbers. Under a header, it may also have units and a few words. */
  rowOf(text: string): Row | undefined {
    const isTuple = TUPLES.test(text);
    const line = isTuple
      ? text
          .replace(/[\])] +[[(]/g, ",")
          .replace(/[()[\]']/g, "")
          .trim()
      : text;
    if (!isTuple && !/^["\d+−.,;nio-]/i.test(line)) return undefined;
    const cells = cellsOf(line);
    // A trailing separator adds an empty cell only if the header has a column for it.
    if (/[,;]$/.test(line) && !this.headers.has(cells.length) && this.headers.has(cells.length + 1)) cells.push("");
    if (cells.length > MAX_COLUMNS) return undefined;
    const hasHeader = this.headers.has(cells.length) && /[\t,;]/.test(line) && !/=|\D:/.test(line);
    let daySeconds: number | undefined;
    const row = cells.map((cell): Reading | undefined => {
      const reading = readingOf("", hasHeader ? cell.replace(/ (?=\D)/, "") : cell);
      if (reading) return reading.unit && reading.unit !== DATE_UNIT && !hasHeader && !isTuple ? undefined : reading;
      if (cell === "") return { name: "", value: Number.NaN };
      // The date and the time may have a column each.
      const value = momentOf(cell, daySeconds);
      daySeconds ??= value;
      return value === undefined ? undefined : { name: "", value, unit: DATE_UNIT };
    });
    const words = row.filter((value) => value === undefined).length;
    const fewWords = words === 0 || (hasHeader && row[0] !== undefined && words < row.length / 2);
    const values = row.filter((cell) => cell?.unit !== DATE_UNIT);
    return fewWords && (values.length === 1 || values.some((cell) => !Number.isNaN(cell?.value))) ? row : undefined;
  }

  /** True if rows with this many columns are expected. */
  expects(width: number): boolean {
    return this.names.length === width || (this.names.length === 0 && this.headers.has(width));
  }

  /** Takes a line as a header if it looks like one. Once rows have begun, only labels that end in a colon do. */
  offerHeader(line: string): void {
    const endsInColon = line.endsWith(":");
    const cells =
      endsInColon && !/[\t,;]/.test(line) ? line.slice(0, -1).split(":") : cellsOf(line.replace(/^# ?/, ""));
    const labels = cells.map((cell) => cell.replace(/ ?:$/, "").trim());
    if (labels.length > MAX_COLUMNS || new Set(labels).size < labels.length) return;
    if (!labels.every((label) => LABEL.test(label)) || (!endsInColon && labels.length < 2)) return;
    if (!endsInColon && !line.includes("\t") && STARTUP_MESSAGE.test(line)) return;
    const rowsBegun = labels.length === this.names.length;
    if (rowsBegun && !(endsInColon && labels.length > 1)) return;
    this.headers.set(labels.length, labels);
    if (rowsBegun) this.names = labels;
  }

  name(row: Row): Reading[] {
    if (this.names.length !== row.length)
      this.names = this.headers.get(row.length) ?? row.map((_, index) => `value ${index + 1}`);
    return row.flatMap((cell, index) =>
      cell ? { name: this.names[index] ?? "", value: cell.value, unit: cell.unit } : [],
    );
  }

  /** Call after a restart, when the device may print another header. Until it does, the old one applies. */
  restart(): void {
    this.names = [];
  }
}

import { Columns, type Row } from "./columns.ts";
import { jsonReadings } from "./json-values.ts";
import { pairReadings } from "./pairs.ts";
import type { Reading } from "./readings.ts";

/** The numbers of one line. */
export interface Sample {
  readings: Reading[];
  /** When the line was received. */
  wallUs: number;
}

const MAX_LINE_CHARACTERS = 64 * 1024;
const MAX_NAME_CHARACTERS = 64;

const PREFIX = new RegExp(
  `^(?:(?:${[
    // ESP-IDF: "I (312) tag: "
    String.raw`[EWIDV] \(\d[\d:. -]*\) [^\s:]+:`,
    // Zephyr: "<inf> module: ", and its shell's prompt
    String.raw`<\w{3}> [^\s:]+:|\w+:~\$`,
    // Stamps, levels and tags in brackets, and the function that Arduino-ESP32 adds
    String.raw`\[[^[\]]{0,64}\](?::| \w+\(\):)?`,
    // A time of day, with the Arduino IDE's arrow
    String.raw`(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?(?: ->| -)?(?= )`,
    // A level, and the mark of a prompt or of a line to plot
    String.raw`(?:INFO|DEBUG)\b:?|>`,
  ].join(")\\s*|(?:")})\\s*){1,8}`,
);

/**
 * Turns lines of clean text into samples, one at a time: JSON objects, `key=value` pairs and the Arduino plotter's
 * forms, each after any log prefix. It needs nothing of Node's, so a web page can run it.
 */
export class SampleParser {
  private readonly columns = new Columns();
  private readonly sink: (sample: Sample) => void;
  /**
   * A row of a new width, held until the next row confirms it. Alone, it may be a cut line or a number in a message.
   */
  private unconfirmed: { row: Row; wallUs: number } | undefined;

  constructor(sink: (sample: Sample) => void) {
    this.sink = sink;
  }

  /** Takes one whole line, without escapes. */
  push(line: string, wallUs: number): void {
    if (line.length > MAX_LINE_CHARACTERS) return;
    const json = jsonReadings(line);
    if (json) this.emit(json, wallUs);
    else if (!line.includes('":')) this.pushPlain(line.replaceAll("\u00a0", " ").trim().replace(PREFIX, ""), wallUs);
  }

  /** Call when the port is reopened or the device has booted. */
  restart(): void {
    this.columns.restart();
    this.unconfirmed = undefined;
  }

  private pushPlain(text: string, wallUs: number): void {
    const row = this.columns.rowOf(text);
    if (row) {
      this.pushRow(row, wallUs);
      return;
    }
    const readings = /[:=]/.test(text) ? pairReadings(text) : [];
    if (readings.length > 0) this.emit(readings, wallUs);
    else this.columns.offerHeader(text);
  }

  private pushRow(row: Row, wallUs: number): void {
    const { columns, unconfirmed } = this;
    if (unconfirmed?.row.length === row.length) this.emit(columns.name(unconfirmed.row), unconfirmed.wallUs);
    this.unconfirmed = columns.expects(row.length) ? undefined : { row, wallUs };
    if (!this.unconfirmed) this.emit(columns.name(row), wallUs);
  }

  private emit(all: Reading[], wallUs: number): void {
    const readings = all.filter(({ name }) => name.length <= MAX_NAME_CHARACTERS);
    if (readings.length > 0) this.sink({ readings, wallUs });
  }
}

import { levelOf } from "../text/log-level.ts";
import { Columns, type Row } from "./columns.ts";
import { jsonReadings } from "./json-values.ts";
import { pairReadings } from "./pairs.ts";
import { phraseReadings } from "./phrases.ts";
import { CLOCK_NAME, type Reading } from "./readings.ts";
import { type Layout, NO_LAYOUT, Survey } from "./survey.ts";
import { teleplotPoints } from "./teleplot.ts";

/** The numbers of one line. */
export interface Sample {
  readings: Reading[];
  /** When the line was received. */
  wallUs: number;
  /** True for the further points of a line that has several. */
  sameLine?: boolean;
}

interface PrintedLine {
  prefix: string;
  text: string;
  wallUs: number;
}

/** @limit A line of samples. @past Not read. */
const MAX_LINE_CHARACTERS = 64 * 1024;
/** @limit A field's name. @past Not read. */
const MAX_NAME_CHARACTERS = 64;

const hasUsableName = ({ name }: Reading): boolean => name.length <= MAX_NAME_CHARACTERS;

const PREFIX = new RegExp(
  `^(?:(?:${[
    // ESP-IDF: "I (312) tag: "
    String.raw`[EWIDV] \(\d[\d:. -]*\) [^\s:]+:`,
    // Zephyr: "<inf> module: ", and its shell's prompt
    String.raw`<\w{3}> [^\s:]+:|\w+:~\$`,
    // Stamps, levels and tags in brackets, and the function that Arduino-ESP32 adds. A list of numbers is none.
    String.raw`\[(?![^[\]:]{1,64},[^[\]:]{0,64}\]$)[^[\]]{0,64}\](?::| \w+\(\):)?`,
    // A time of day, with the Arduino IDE's arrow. Before a row's first separator it is a column.
    String.raw`(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ])?\d\d?:\d\d:\d\d(?:[.,]\d{3,9}|\.\d+)?(?:Z|[-+]\d\d:?\d\d)?(?: ->| -(?= )| >|(?= )|[,;\t](?= ?[\w ]{1,32}[:=]\D?\s*[-\d]))`,
    // A level, and the mark of a prompt or of a line to plot
    String.raw`(?:INFO|DEBUG)\b:?|>`,
  ].join(")\\s*|(?:")})\\s*){1,8}`,
);

/** The name of the module that logs, which a prefix ends with. */
const LOG_TAG = /([\p{L}_][\w./-]{0,31})(?:\]?:|\]) *$/u;
const LEVEL = /^(?:[EWIDV]|info|debug|warn(?:ing)?|error)$/i;
/** A pair that says which of several like sensors a line is about. */
const IDENTITY =
  /\b(?:((?:sensor_?|node_?|device_?)?id|ch|channel|node|addr|address|device)["']? ?[:=] ?["']?(\d\d?|0x[\da-f]+|[a-z][\w-]{0,23})|(?:sensor|name)["']? ?[:=] ?["']?([a-z][\w-]{0,23}))(?![\w.])/i;
/** A line such as "Gyroscope:", under which a sensor's values follow one to a line. */
const HEADING = /^[-=* ]{0,16}(\p{L}[\p{L}\p{N} _]{0,31}?)(?::| ?[-=*]{2,16})$/u;
const NAMED_TUPLE = /^(\w{1,32})\((\w+=.*)\)$/;

/** The sensor that a whole line is about: by its own id, or else by its logger's tag. */
function senderOf({ text, prefix }: PrintedLine): string {
  const [, key, id, name] = IDENTITY.exec(text) ?? [];
  if (name ?? key) return name ?? `${key} ${id}`;
  const tag = prefix && LOG_TAG.exec(prefix)?.[1];
  return tag && !LEVEL.test(tag) ? tag : "";
}

/**
 * Turns lines of clean text into samples, one at a time: JSON objects, `key=value` pairs, rows, and the forms of the
 * Arduino plotter and Teleplot, each after any log prefix. It needs nothing of Node's, so a web page can run it.
 */
export class SampleParser {
  /** What the lines so far show. A parser that is given its `layout` reads them better. */
  readonly survey = new Survey();
  layout: Layout;
  private readonly columns = new Columns();
  private readonly sink: (sample: Sample) => void;
  /**
   * A row of a new width, held until the next row confirms it. Alone, it may be a cut line or a number in a message.
   */
  private unconfirmed: { row: Row; line: PrintedLine } | undefined;
  private heading = "";

  constructor(sink: (sample: Sample) => void, layout = NO_LAYOUT) {
    this.sink = sink;
    this.layout = layout;
  }

  /** Takes one whole line, without escapes. */
  push(printed: string, wallUs: number): void {
    if (printed.length > MAX_LINE_CHARACTERS) return;
    const trimmed = printed.replaceAll("\u00a0", " ").trim();
    const prefix = PREFIX.exec(trimmed)?.[0] ?? "";
    const line = { text: trimmed.slice(prefix.length), prefix, wallUs };
    const json = jsonReadings(printed);
    if (json) this.emit(json, line);
    else if (printed.includes('":')) this.survey.addUnread(line.text);
    else this.pushPlain(line);
  }

  /** Call when the port is reopened or the device has booted. */
  restart(): void {
    this.columns.restart();
    this.unconfirmed = undefined;
    this.heading = "";
  }

  private pushPlain(line: PrintedLine): void {
    const { text, prefix } = line;
    const points = teleplotPoints(text, prefix.endsWith(">"));
    if (points) {
      for (const [index, readings] of points.entries()) this.emit(readings, line, index > 0);
      return;
    }
    const row = this.columns.rowOf(text);
    if (row) {
      this.pushRow(row, line);
      return;
    }
    const readings = /[:=]/.test(text) ? pairReadings(text.replace(NAMED_TUPLE, "$1: $2")) : [];
    if (readings.length > 0) this.emit(readings, line);
    else this.pushWords(line);
  }

  private pushWords(line: PrintedLine): void {
    const { text, prefix } = line;
    const heading = HEADING.exec(text)?.[1];
    if (heading) this.survey.addPhrase(heading);
    this.heading = heading ?? this.heading;
    // A warning's number, such as a count of retries, is no measurement.
    const isMessage =
      heading || !/\d|nan/.test(text) || (prefix && ["warn", "error"].includes(levelOf(prefix + text) ?? ""));
    const readings = isMessage ? [] : phraseReadings(text).filter(hasUsableName);
    for (const { name } of readings) this.survey.addPhrase(name);
    if (readings.length > 0 && readings.every(({ name }) => this.layout.phrases.has(name))) {
      this.emit(readings, line);
      return;
    }
    this.columns.offerHeader(text);
    if (!heading) this.survey.addUnread(text);
  }

  private pushRow(row: Row, line: PrintedLine): void {
    const { columns, unconfirmed } = this;
    if (unconfirmed?.row.length === row.length) this.emit(columns.name(unconfirmed.row), unconfirmed.line);
    else if (unconfirmed) this.survey.addUnread(unconfirmed.line.text);
    this.unconfirmed = columns.expects(row.length) ? undefined : { row, line };
    if (!this.unconfirmed) this.emit(columns.name(row), line);
  }

  private emit(all: Reading[], line: PrintedLine, sameLine = false): void {
    const readings = all.filter(hasUsableName);
    if (readings.length === 0) return;
    const { survey, layout, heading } = this;
    const sender = senderOf(line);
    for (const reading of readings) {
      const { name, source } = reading;
      survey.addSource(name, sender + heading + (source ?? ""));
      // A clock is the whole device's, and an id is no sensor's value.
      if (!layout.shared.has(name) || CLOCK_NAME.test(name) || sender.startsWith(`${name} `)) continue;
      reading.name = [sender, layout.phrases.has(heading) && heading, source, name].filter(Boolean).join(" ");
    }
    this.sink({ readings, wallUs: line.wallUs, sameLine });
  }
}

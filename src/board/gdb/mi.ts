// gdb's machine interface, as in "GDB/MI Output Syntax" of gdb's manual.

export type MiValue = string | MiValue[] | MiTuple;

/** Has no prototype, since the names come from gdb. */
export interface MiTuple {
  [name: string]: MiValue | undefined;
}

export type MiRecord =
  /** `name` is the record's class, such as "done", "error" or "stopped". */
  | { type: "result" | "exec" | "status" | "notify"; token?: number; name: string; values: MiTuple }
  /** `target` has the answers to `monitor` commands. `other` is a line that is no MI, such as the prompt. */
  | { type: "console" | "target" | "log" | "other"; text: string };

const RECORD_TYPES = { "^": "result", "*": "exec", "+": "status", "=": "notify" } as const;
const STREAM_TYPES = { "~": "console", "@": "target", "&": "log" } as const;
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", e: "\x1b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const MAX_DEPTH = 100;

class MalformedLine extends Error {}

/** gdb escapes the bytes of a character one by one, so text is decoded last. */
const decoded = (bytes: string): string => Buffer.from(bytes, "latin1").toString();

class Reader {
  private readonly line: string;
  private at = 0;

  constructor(line: string) {
    this.line = line;
  }

  record(): MiRecord {
    const stream = this.take(/[~@&]/y) as keyof typeof STREAM_TYPES | undefined;
    const record = stream ? { type: STREAM_TYPES[stream], text: this.string() } : this.classRecord();
    if (this.at < this.line.length) throw new MalformedLine();
    return record;
  }

  private classRecord(): MiRecord {
    const token = this.take(/\d{1,15}/y);
    const type = RECORD_TYPES[this.expect(/[*^+=]/y) as keyof typeof RECORD_TYPES];
    const name = this.expect(/[\w-]+/y);
    const values: MiTuple = Object.create(null);
    while (this.take(/,/y)) {
      const [key, value] = this.item(0);
      // Against the grammar, `+download` has a tuple with no name.
      Object.assign(values, key === undefined ? (isTuple(value) ? value : {}) : { [key]: value });
    }
    return { type, ...(token !== undefined && { token: Number(token) }), name, values };
  }

  private item(depth: number): [name: string | undefined, value: MiValue] {
    return [this.take(/[\w-]+=/y)?.slice(0, -1), this.value(depth)];
  }

  /** A list's names are dropped, as they only repeat: `[frame={…},frame={…}]`. A tuple with no names is a list. */
  private value(depth: number): MiValue {
    const opener = this.take(/[[{]/y);
    if (!opener) return this.string();
    if (depth >= MAX_DEPTH) throw new MalformedLine();
    const closer = opener === "[" ? /]/y : /}/y;
    const items: [string | undefined, MiValue][] = [];
    while (!this.take(closer)) {
      if (items.length > 0) this.expect(/,/y);
      items.push(this.item(depth + 1));
    }
    if (opener === "[" || items.some(([name]) => name === undefined)) return items.map(([, value]) => value);
    return Object.setPrototypeOf(Object.fromEntries(items), null);
  }

  private string(): string {
    this.expect(/"/y);
    let bytes = "";
    while (!this.take(/"/y)) {
      const plain = this.take(/[^"\\]+/y);
      const escaped = plain ? "" : this.expect(/\\(?:[0-3][0-7]{2}|.)/sy).slice(1);
      bytes +=
        plain ??
        (escaped.length > 1 ? String.fromCharCode(Number.parseInt(escaped, 8)) : (ESCAPES[escaped] ?? escaped));
    }
    return decoded(bytes);
  }

  private take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const text = pattern.exec(this.line)?.[0];
    this.at += text?.length ?? 0;
    return text;
  }

  private expect(pattern: RegExp): string {
    const text = this.take(pattern);
    if (text === undefined) throw new MalformedLine();
    return text;
  }
}

export function isTuple(value: MiValue | undefined): value is MiTuple {
  return typeof value === "object" && !Array.isArray(value);
}

/** `line` has one character for each byte, and no line ending. */
export function parseMiLine(line: string): MiRecord {
  try {
    return new Reader(line).record();
  } catch (error) {
    if (error instanceof MalformedLine) return { type: "other", text: decoded(line) };
    throw error;
  }
}

/** One argument of an MI command that stands for exactly `text`. */
export function miString(text: string): string {
  const octal = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  return `"${Buffer.from(text)
    .toString("latin1")
    .replace(/[^ -~]|["\\]/g, octal)}"`;
}

import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { BenchError, messageOf } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { isTable, type Table } from "../../base/table.ts";

const BOM = "\uFEFF";

/**
 * Parses a file format and edits it in place, leaving the rest of the text as it was. Throws on text that it cannot
 * handle.
 */
export interface Format {
  parse(text: string): Table;
  /** Adds the table at `path`, which is not there yet. */
  add(text: string, path: string[], table: Table): string;
  /** Sets one key of a table that is there. */
  set(text: string, path: string[], key: string, value: unknown): string;
}

export function valueAt(table: unknown, path: string[]): unknown {
  return path.reduce((value, key) => (isTable(value) ? value[key] : undefined), table);
}

export function lineEnding(text: string): string {
  return /\r\n|\n|\r/.exec(text)?.[0] ?? "\n";
}

/** Another program's configuration file, which may not exist yet. */
export class ClientConfigFile {
  readonly path: string;
  private readonly bom: string;
  private readonly original: string;
  text: string;

  constructor(path: string) {
    this.path = path;
    const whole = this.withPathInErrors(() => {
      const size = statSync(path, { throwIfNoEntry: false })?.size;
      if (size === undefined) return "";
      if (size > LIMITS.configBytes) throw new Error(`it is larger than ${LIMITS.configBytes} bytes`);
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(path));
    });
    this.bom = whole.startsWith(BOM) ? BOM : "";
    this.original = whole.slice(this.bom.length);
    this.text = this.original;
  }

  get changed(): boolean {
    return this.text !== this.original;
  }

  /** Runs `work`, and adds this file's path to any error that it throws. */
  withPathInErrors<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (error instanceof BenchError) throw error;
      throw new BenchError(
        "invalid_config",
        `${this.path}: ${messageOf(error).trimEnd()}`,
        "The file was left as it is. Correct it, or add Benchwire by hand: `benchwire init CLIENT --print` shows what to add.",
        error,
      );
    }
  }

  /**
   * Replaces the file atomically, and keeps its mode. A symbolic link, such as into someone's dotfiles, stays a link.
   */
  save(): void {
    this.withPathInErrors(() => {
      const exists = existsSync(this.path);
      const real = exists ? realpathSync(this.path) : this.path;
      if (exists) accessSync(real, constants.W_OK);
      mkdirSync(dirname(real), { recursive: true });
      const temporary = `${real}.${process.pid}.tmp`;
      // The file may hold other servers' API keys, so the temporary copy gets the same mode from the start.
      const mode = exists ? statSync(real).mode : undefined;
      try {
        writeFileSync(temporary, this.bom + this.text, { mode, flag: "wx", flush: true });
        if (mode !== undefined) chmodSync(temporary, mode);
        renameSync(temporary, real);
      } finally {
        rmSync(temporary, { force: true });
      }
    });
  }
}

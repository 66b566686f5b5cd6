import { stampNow } from "../base/clock.ts";
import { BenchError, invalidArgument, limitExceeded } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import type { CrashFormatSource } from "../crash/format.ts";
import type { JournalWriter } from "../journal/records.ts";
import type { JournalStore } from "../journal/store.ts";
import type { Connection } from "./connection.ts";
import { type Output, storedOutput } from "./output.ts";

/** @limit A connection's name. @past Refused with `invalid_argument`. */
const MAX_NAME_CHARACTERS = 64;
const NAME = new RegExp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,${MAX_NAME_CHARACTERS - 1}}$`);
const JOURNALS_LISTED = 20;

export function checkName(name: string): void {
  if (NAME.test(name)) return;
  throw invalidArgument(
    `"${name}" cannot name a connection.`,
    `Use up to ${MAX_NAME_CHARACTERS} letters, digits, dots, dashes and underscores.`,
  );
}

export function ambiguousConnection(candidates: Connection[]): BenchError {
  const names = candidates.map(({ name }) => name).join(", ");
  return new BenchError(
    "ambiguous_connection",
    `There are several connections: ${names}.`,
    "Name one as `connection`.",
  );
}

/** Turns any text, such as a program's file name, into the start of a valid connection name. */
export function usableStem(text: string, fallback: string): string {
  return (
    text
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[._-]+/, "")
      .slice(0, 48) || fallback
  );
}

/** `stem`, `stem-2`, `stem-3` and so on. */
export function* numbered(stem: string): Generator<string> {
  yield stem;
  for (let count = 2; ; count++) yield `${stem}-${count}`;
}

/** The connections that have not been closed, by name, and the journals of those that have. */
export class Connections {
  /** What every connection watches for beside the built-in crash formats. */
  readonly crashFormat: CrashFormatSource;
  private readonly byName = new Map<string, Connection>();
  private readonly opening = new Set<string>();
  private readonly listeners = new Set<() => void>();
  private readonly store: JournalStore;

  constructor(store: JournalStore, crashFormat: CrashFormatSource) {
    this.crashFormat = crashFormat;
    this.store = store;
  }

  all(): Connection[] {
    return [...this.byName.values()];
  }

  /** Calls `listener` when a connection is added or removed. Returns the function that unsubscribes. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** The connection of that name, or the only one if no name is given. */
  get(name: string | undefined): Connection {
    const names = [...this.byName.keys()];
    const connection = this.byName.get(name ?? names[0] ?? "");
    if (name === undefined && names.length > 1) throw ambiguousConnection(this.all());
    if (connection) return connection;
    const asPort = /\/|^COM\d/i.test(name ?? "") ? " `connection` is the name that `open` returns for a `port`." : "";
    throw new BenchError(
      "unknown_connection",
      name === undefined ? "No connection is open." : `No connection named "${name}" is open.`,
      names.length > 0
        ? `Open now: ${names.join(", ")}.${asPort}`
        : `Start one with \`open\` or \`spawn\`.${asPort || " Connections end with the server; `log` still reads their journals."}`,
    );
  }

  /** The connection of that name, or else its stored journal. With no name, the only connection or the only journal. */
  output(name: string | undefined): Output {
    if (name === undefined ? this.byName.size > 0 : this.byName.has(name)) return this.get(name);
    const stored = this.store.names();
    const wanted = name ?? (stored.length === 1 ? stored[0] : undefined);
    const journal = wanted !== undefined && NAME.test(wanted) ? this.store.openReader(wanted) : undefined;
    if (journal) return storedOutput(journal);
    const known = [...new Set([...this.byName.keys(), ...stored])];
    if (known.length === 0) return this.get(name);
    const listed = `${known.slice(0, JOURNALS_LISTED).join(", ")}${known.length > JOURNALS_LISTED ? ", ..." : ""}`;
    if (name !== undefined)
      throw new BenchError(
        "unknown_connection",
        this.store.mayHaveRemoved(name)
          ? `Nothing is kept of "${name}". Its journal may be among those removed to stay within --journal-max-bytes.`
          : `There is no connection or journal named "${name}".`,
        `There are: ${listed}.`,
      );
    throw new BenchError(
      "ambiguous_connection",
      `No connection is open, and there are several journals: ${listed}.`,
      "Name one as `connection`.",
    );
  }

  /** Opens a connection under the first of `names` that is free here and in every other server of this project. */
  async add<Made extends Connection>(
    names: Iterable<string>,
    make: (journal: JournalWriter) => Promise<Made>,
  ): Promise<Made> {
    await this.makeRoom();
    const journal = this.claim(names);
    this.opening.add(journal.name);
    try {
      const connection = await make(journal);
      this.byName.set(connection.name, connection);
      this.changed();
      return connection;
    } catch (error) {
      journal.close();
      throw error;
    } finally {
      this.opening.delete(journal.name);
    }
  }

  /** Lets a name be used again once its program has exited. */
  async releaseName(name: string): Promise<void> {
    const holder = this.byName.get(name);
    if (holder?.state === "exited") await this.close(holder);
  }

  async close(connection: Connection): Promise<void> {
    await connection.close();
    if (this.byName.get(connection.name) === connection) this.byName.delete(connection.name);
    this.changed();
  }

  async closeAll(): Promise<void> {
    await Promise.allSettled(this.all().map((connection) => this.close(connection)));
  }

  recordCall({ name, journal, kind, state }: Connection, json: string): void {
    const stamp = stampNow();
    journal.appendCall(json, stamp);
    if (kind !== "program" || state !== "exited") return;
    // Reopen the journal: the program's exit closed it before the call that waited for that exit ended.
    const reopened = this.store.openWriter(name);
    if (reopened !== journal && reopened?.end === journal.end) reopened.appendCall(json, stamp);
    reopened?.close();
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
  }

  private claim(names: Iterable<string>): JournalWriter {
    let last = "";
    for (last of names) {
      const journal = this.byName.has(last) || this.opening.has(last) ? undefined : this.store.openWriter(last);
      if (journal) return journal;
    }
    const where =
      this.byName.has(last) || this.opening.has(last) ? "here" : "in another Benchwire server of this project";
    throw new BenchError(
      "name_in_use",
      `A connection named "${last}" is open ${where}.`,
      "Choose another `name`, or close that one.",
    );
  }

  /** Closes exited programs, oldest first, until a new connection fits. Their journals stay. */
  private async makeRoom(): Promise<void> {
    while (this.byName.size + this.opening.size >= LIMITS.connections) {
      const exited = this.all().find(({ state }) => state === "exited");
      if (!exited) throw limitExceeded(`There are ${LIMITS.connections} connections already.`, "Close some.");
      await this.close(exited);
    }
  }
}

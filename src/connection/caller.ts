import { limitExceeded } from "../base/errors.ts";
import type { Progress } from "../base/jobs.ts";
import { Connection } from "./connection.ts";
import type { Output } from "./output.ts";

/** @limit Named cursors. @past Refused. */
const MAX_NAMED_CURSORS = 1000;

/** A reader of connections, with a cursor in each journal. Each caller is told of a notice once. */
export class Caller {
  private readonly problems = new Map<string, readonly string[]>();
  private readonly cursors = new Map<string, { offset: number; openedMs: number | undefined; restOfLine?: string }>();

  /** On a newly opened connection the cursor is at its start. On a closed one it stays where the caller left it. */
  cursor(output: Output): number {
    const saved = this.cursors.get(output.name);
    if (!saved || (output instanceof Connection && saved.openedMs !== output.openedMs)) return output.start;
    return Math.min(saved.offset, output.journal.end);
  }

  /** True if the caller's last read ended at this offset, which is then a frame boundary if it read frames. */
  stoppedAt(output: Output, offset: number): boolean {
    return offset > output.start && offset === this.cursor(output);
  }

  /** The journal's problems, such as damage or a full disk, that this caller has not been told yet. `status` lists all. */
  untoldProblems({ name, journal: { problems } }: Output): string[] {
    const told = this.problems.get(name);
    if (problems.length > 0) this.problems.set(name, problems);
    else this.problems.delete(name);
    return problems.filter((problem) => !told?.includes(problem));
  }

  /** The text after the cursor that the caller has been shown already, as `rest_of_line`. */
  shownAhead(output: Output): string {
    const saved = this.cursors.get(output.name);
    return (saved?.offset === this.cursor(output) && saved.restOfLine) || "";
  }

  moveTo(output: Output, offset: number, restOfLine?: string): void {
    const openedMs = output instanceof Connection ? output.openedMs : undefined;
    this.cursors.set(output.name, { offset, openedMs, restOfLine });
  }
}

/** Cursors that the bench keeps by name, for clients that restart or have no identity. */
export class NamedCallers {
  private readonly callers = new Map<string, Caller>();

  get(name: string): Caller {
    const caller = this.callers.get(name) ?? new Caller();
    if (!this.callers.has(name) && this.callers.size >= MAX_NAMED_CURSORS) {
      throw limitExceeded(`There are ${MAX_NAMED_CURSORS} named cursors already.`, "Use one of the earlier names.");
    }
    this.callers.set(name, caller);
    return caller;
  }
}

/** Who is calling, and how their call is cancelled and watched. */
export interface Invocation {
  caller: Caller;
  signal: AbortSignal;
  progress(progress: Progress): void;
}

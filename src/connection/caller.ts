import { limitExceeded } from "../base/errors.ts";
import type { Progress } from "../base/jobs.ts";
import { Connection } from "./connection.ts";
import type { Output } from "./output.ts";

const MAX_NAMED_CURSORS = 1000;

/** Someone who reads: where they are in each journal. Notices are told once to each. */
export class Caller {
  private readonly problems = new Map<string, readonly string[]>();
  private readonly cursors = new Map<string, { offset: number; openedMs: number | undefined }>();

  /** A new connection begins at its own start. A closed one's journal goes on from where the caller was. */
  cursor(output: Output): number {
    const saved = this.cursors.get(output.name);
    if (!saved || (output instanceof Connection && saved.openedMs !== output.openedMs)) return output.start;
    return Math.min(saved.offset, output.journal.end);
  }

  /** Whether an earlier read ended here, so that it is the edge of a frame if frames were read. */
  stoppedAt(output: Output, offset: number): boolean {
    return offset > output.start && offset === this.cursor(output);
  }

  /** Damage to a journal, or a disk that takes nothing, is said to each caller as it begins, and stays in `status`. */
  untoldProblems({ name, journal: { problems } }: Output): string[] {
    const told = this.problems.get(name);
    if (problems.length > 0) this.problems.set(name, problems);
    else this.problems.delete(name);
    return problems.filter((problem) => !told?.includes(problem));
  }

  moveTo(output: Output, offset: number): void {
    this.cursors.set(output.name, { offset, openedMs: output instanceof Connection ? output.openedMs : undefined });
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

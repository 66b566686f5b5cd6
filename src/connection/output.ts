import type { CrashSighting } from "../journal/events.ts";
import { eventsNamed, type JournalReader } from "../journal/records.ts";
import type { TextSource } from "../text/excerpt.ts";
import { Screen } from "../text/screen.ts";
import type { TerminalSize } from "../transport/transport.ts";
import type { PromptMatcher } from "./exec/prompts.ts";

/** `disconnected` is a port that is gone, and that its reconnect policy does not try to get back. */
export type State = "open" | "reconnecting" | "disconnected" | "lent" | "exited" | "closed";

/** One wait's watch on a board's core, for a fault that prints nothing. */
export interface FaultWatch {
  /** The crash that the core is in, once it is found. It may have been journalled before the wait began. */
  readonly sighting: CrashSighting | undefined;
  /** Resolves once a fault that is suspected, or with `readAgain` one that has only just happened, is settled. */
  conclude(readAgain: boolean): Promise<void>;
  stop(): void;
}

/** What a wait reads: a connection, or the journal that one left behind. */
export interface Output extends TextSource {
  readonly name: string;
  readonly state: State;
  readonly screen: Screen;
  /** The prompts that a live connection has shown. */
  readonly prompts?: PromptMatcher;
  readonly exitCode: number | undefined;
  /** Whether a crash ends a wait that does not say otherwise. */
  readonly crashEndsWait: boolean;
  /** The time of the last received byte or change of state, on the clock of `performance.now()`. */
  readonly lastHeardMs: number;
  /** The first crash whose dump ends after `offset`. */
  crashAfter(offset: number): CrashSighting | undefined;
  /** Only for a board whose core may be readable. */
  readonly watchFaults?: (onFault: () => void) => FaultWatch;
  /** Calls `listener` after every byte, crash and change of state. Returns the function that unsubscribes. */
  subscribe(listener: () => void): () => void;
}

/** The terminal size that a device assumes, because a serial line cannot report one. */
export const PORT_TERMINAL: TerminalSize = { rows: 24, cols: 80 };

function lastSize(journal: JournalReader): TerminalSize {
  const [newest] = eventsNamed(journal, "open", "resize");
  return newest && "rows" in newest.detail ? { rows: newest.detail.rows, cols: newest.detail.cols } : PORT_TERMINAL;
}

export function storedOutput(journal: JournalReader): Output {
  const size = lastSize(journal);
  return {
    name: journal.name,
    journal,
    start: 0,
    width: size.cols,
    state: "closed",
    screen: new Screen(journal, 0, size),
    exitCode: undefined,
    crashEndsWait: false,
    lastHeardMs: 0,
    crashAfter: () => undefined,
    subscribe: () => () => {},
  };
}

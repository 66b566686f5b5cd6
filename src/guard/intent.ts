import { AsyncLocalStorage } from "node:async_hooks";

export interface IntentOptions {
  /** The caller, whose unfinished line a guard holds back. Without an owner none is held. */
  owner?: object;
  token?: string;
  /** The call in words, which a person approves when the action has no bytes to show. */
  summary?(): string;
  /** Text that is typed again and again once the call has begun. It is judged with the call's first action. */
  repeat?: string | Buffer;
  /** A person confirms their own previews, even where a token alone would do. */
  byPerson?: boolean;
  /** A client of a shared bench can be read-only when the bench is not. */
  readOnly?: boolean;
}

/** A write as a guard passes it on. */
export interface PlannedWrite {
  given: Buffer;
  /** With the held start of its first line, and without an unfinished last line. */
  bytes: Buffer;
  /** The unfinished last line, which is held in turn. */
  rest: Buffer;
  repeated: boolean;
}

/** What one call has been admitted to do on one connection. */
export interface Grants {
  actions: Set<string>;
  /** `approved` is true if a token was spent on the write. */
  writes: (PlannedWrite & { approved: boolean })[];
  /** The irreversible commands that a person has approved. */
  irreversible: Set<string>;
}

/** One thing that a token stands for. A call such as `flash` can need several, one after the other. */
export interface Consent {
  scope: object;
  binding: string;
  actions: string[];
  warnings: string[];
  needsPerson: boolean;
}

/** What a call gathers while it runs. */
class Ledger {
  readonly grants = new Map<object, Grants>();
  readonly warnings = new Set<string>();
  readonly spentTokens = new Set<string>();
  /** What spent tokens stand for: all of it, and the part that the call has yet to reach. */
  readonly consents: Consent[] = [];
  readonly unusedConsents = new Set<Consent>();
  outcome: { sentBytes: number; held: string } | undefined;
}

const storage = new AsyncLocalStorage<Intent>();
let runningCalls = 0;

/**
 * One call, as the guard sees it. It travels with the call's asynchronous work, so no code between a tool and the wire
 * has to pass it on, or can borrow another call's approval. Work outside any call has no token and no grants.
 */
export class Intent {
  readonly options: IntentOptions;
  readonly ledger: Ledger;
  private ended = false;

  constructor(options: IntentOptions = {}, ledger = new Ledger()) {
    this.options = options;
    this.ledger = ledger;
  }

  static current(): Intent {
    const intent = storage.getStore();
    return intent && !intent.ended ? intent : new Intent();
  }

  /** Undefined once it is spent. */
  get token(): string | undefined {
    const { token } = this.options;
    return token !== undefined && this.ledger.spentTokens.has(token) ? undefined : token;
  }

  get outcome(): Ledger["outcome"] {
    return this.ledger.outcome;
  }

  /** The same call with other options, for a part of its work. */
  with(options: IntentOptions): Intent {
    return new Intent({ ...this.options, ...options }, this.ledger);
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    runningCalls++;
    try {
      return await storage.run(this, work);
    } finally {
      this.ended = true;
      // Before Node 24, an enabled storage slows every promise in the process.
      if (--runningCalls === 0) storage.disable();
    }
  }

  grantsOn(connection: object): Grants {
    const grants = this.ledger.grants.get(connection) ?? { actions: new Set(), writes: [], irreversible: new Set() };
    this.ledger.grants.set(connection, grants);
    return grants;
  }
}

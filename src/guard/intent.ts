import { AsyncLocalStorage } from "node:async_hooks";

export interface IntentOptions {
  /** Whose unfinished lines these are. Without an owner none is held. */
  owner?: object;
  token?: string;
  /** The call in words, which a person approves when the action has no bytes to show. */
  summary?: string;
  /** Typed again and again once the call has begun, so judged with its first action. */
  repeat?: string | Buffer;
  /** A person confirms their own previews, even where a token alone would do. */
  byPerson?: boolean;
  /** A client of a shared bench can be read-only when the bench is not. */
  readOnly?: boolean;
}

/** One write that has been admitted. */
export interface ClearedWrite {
  given: Buffer;
  /** With the held start of its first line, and without an unfinished last line. */
  bytes: Buffer;
  rest: Buffer;
  repeated: boolean;
  approved: boolean;
}

/** What one call may do on one connection. */
export interface Clearance {
  actions: Set<string>;
  writes: ClearedWrite[];
}

const running = new AsyncLocalStorage<Intent>();

/**
 * One call, as the gate sees it. It travels with the call's asynchronous work, so no code between a tool and the wire
 * has to pass it on, or can borrow another call's approval. Work outside any call has no token and no clearance.
 */
export class Intent {
  readonly options: IntentOptions;
  token: string | undefined;
  /** Set once the call has written on a guarded port. */
  outcome: { sentBytes: number; held: string } | undefined;
  /** For the call's reply. */
  readonly warnings = new Set<string>();
  private readonly clearances = new Map<object, Clearance>();
  private ended = false;

  constructor(options: IntentOptions = {}) {
    this.options = options;
    this.token = options.token;
  }

  static current(): Intent {
    const intent = running.getStore();
    return intent && !intent.ended ? intent : new Intent();
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await running.run(this, work);
    } finally {
      this.ended = true;
    }
  }

  clearanceOn(scope: object): Clearance {
    const clearance = this.clearances.get(scope) ?? { actions: new Set(), writes: [] };
    this.clearances.set(scope, clearance);
    return clearance;
  }
}

import { AsyncLocalStorage } from "node:async_hooks";
import type { PlannedWrite } from "./held-lines.ts";

export interface CallOptions {
  /** The caller, whose unfinished line a guard holds back. Without an owner none is held. */
  owner?: object;
  token?: string;
  /** The call in words, which a person approves when the action has no bytes to show. */
  summary?(): string;
  /** Text that is typed again and again once the call has begun. It is judged with the call's first action. */
  repeat?: string | Buffer;
  /** True if a person is typing. They confirm their own previews, even where a token alone would do. */
  byPerson?: boolean;
  /** A client of a shared bench can be read-only when the bench is not. */
  readOnly?: boolean;
}

/** One point at which a call needs approval. */
export interface Stage {
  /** The connection's guard, or the policy for a program. A token is not valid for another. */
  scope: object;
  /** A digest of the actions. */
  binding: string;
  actions: string[];
  warnings: string[];
  needsPerson: boolean;
}

/** What one call has been admitted to do on one connection. */
export class Grants {
  readonly actions = new Set<string>();
  /** The writes that have yet to go out. `approved` is true if a token was spent on one. */
  readonly writes: (PlannedWrite & { approved: boolean })[] = [];
  /** The irreversible commands that a person has approved. */
  readonly irreversible = new Set<string>();
}

/** The state that all parts of one call share. */
class CallState {
  readonly grants = new Map<object, Grants>();
  readonly warnings = new Set<string>();
  readonly spentTokens = new Set<string | undefined>();
  /** The stages that spent tokens stand for: those that the call has yet to reach, and those that it has passed. */
  readonly stagesAhead: Stage[] = [];
  readonly stagesPassed: Stage[] = [];
}

const storage = new AsyncLocalStorage<CallContext>();
let runningCalls = 0;

/**
 * One call's token and grants. It travels with the call's asynchronous work, so no code between a tool and the wire
 * has to pass it on, or can borrow another call's approval. Work outside any call has no token and no grants.
 */
export class CallContext {
  readonly options: Readonly<CallOptions>;
  private readonly state: CallState;
  private ended = false;

  constructor(options: CallOptions = {}, state = new CallState()) {
    this.options = options;
    this.state = state;
  }

  static current(): CallContext {
    const call = storage.getStore();
    return call && !call.ended ? call : new CallContext();
  }

  /** The call's token, until it is spent. */
  get token(): string | undefined {
    return this.state.spentTokens.has(this.options.token) ? undefined : this.options.token;
  }

  get passedStages(): readonly Stage[] {
    return this.state.stagesPassed;
  }

  /** The same call with other options, for a part of its work. */
  with(options: CallOptions): CallContext {
    return new CallContext({ ...this.options, ...options }, this.state);
  }

  /** Runs `work` as this call. Returns its value, and the warnings that the reply should carry. */
  async run<T>(work: () => Promise<T>): Promise<{ value: T; warnings: string[] }> {
    runningCalls++;
    try {
      return { value: await storage.run(this, work), warnings: [...this.state.warnings] };
    } finally {
      this.ended = true;
      // Before Node 24, an enabled storage slows every promise in the process.
      if (--runningCalls === 0) storage.disable();
    }
  }

  warn(...warnings: string[]): void {
    for (const warning of warnings) this.state.warnings.add(warning);
  }

  grantsOn(guard: object): Grants {
    const grants = this.state.grants.get(guard) ?? new Grants();
    this.state.grants.set(guard, grants);
    return grants;
  }

  /** Forgets all that has been approved, so that what the call does next is judged by itself. */
  endApprovals(): void {
    const { grants, stagesAhead, stagesPassed } = this.state;
    grants.clear();
    stagesAhead.length = stagesPassed.length = 0;
  }

  /** Trades the token for the stages that it stands for. */
  spendToken(stages: readonly Stage[]): void {
    this.state.spentTokens.add(this.options.token);
    this.state.stagesAhead.push(...stages);
  }

  /** Uses up the first approved stage that fits. False if there is none. */
  passStage(fits: (stage: Stage) => boolean): boolean {
    const { stagesAhead, stagesPassed } = this.state;
    const at = stagesAhead.findIndex(fits);
    if (at >= 0) stagesPassed.push(...stagesAhead.splice(at, 1));
    return at >= 0;
  }
}

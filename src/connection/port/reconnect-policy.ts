/** Replaces the default, which is to try for ever. Each attempt under a policy is journalled. */
export interface ReconnectPolicy {
  enabled: boolean;
  /** The pause before the next attempt, or undefined if there is to be none. */
  delayMs(failures: number): number | undefined;
}

/** Retries quickly at first, because a board with native USB prints its boot as soon as it is back. */
export function defaultDelayMs(goneMs: number, local: boolean): number {
  return goneMs < 3000 && local ? 20 : goneMs < 30_000 ? 200 : 1000;
}

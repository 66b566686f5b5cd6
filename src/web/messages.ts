import type { InputFeedback, Overview, Update } from "../ipc/views.ts";
import type { RecoverRequest } from "../ipc/work-views.ts";

/** @limit A paste in the page. @past Not sent, and a note says so. */
export const MAX_TYPED_BYTES = 64 * 1024;

/** A message on the `servers` socket. A server with neither `overview` nor `problem` has ended. */
export type ServerMessage =
  | { projectDir: string; watchOnly: boolean }
  | { server: string; title: string; overview?: Overview; problem?: string }
  | { decided: Decision }
  | { note: string };

export interface Decision {
  server: string;
  id: string;
  approved: boolean;
}

export type RecoverInput = RecoverRequest & { server: string };

/** What the page sends on the `servers` socket. */
export type ServerInput = Decision | RecoverInput;

/** A message on a `connection` socket. The next update comes once the page has answered this one with `shown`. */
export type ConnectionMessage = Update | InputFeedback;

/** `typed` has one character for each byte. */
export type ConnectionInput = { shown: true } | { typed: string };

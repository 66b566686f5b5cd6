import { reportOf } from "../base/errors.ts";
import type { Bench } from "../bench/bench.ts";
import type { Connection } from "../connection/connection.ts";
import { Person, type Typed } from "../connection/person.ts";
import { LINE_ENDINGS } from "../connection/settings.ts";
import type { TerminalSize } from "../transport/transport.ts";
import type { Link } from "./link.ts";
import type { Peer } from "./peer.ts";
import type { PersonInput } from "./protocol.ts";
import type { InputFeedback } from "./views.ts";

/** Sends a person's keys through the guard until the link closes. `by` names their front end in the journal. */
export async function forwardKeys(
  bench: Bench,
  connection: Connection,
  by: string,
  link: Link,
  peer: Peer,
  resized?: (size: TerminalSize) => void,
): Promise<void> {
  const person = new Person(connection, by);
  // Only a reply to the keys waits for the link to drain, so Ctrl-C gets through a flood of output.
  const show = (event: InputFeedback): Promise<void> => {
    link.send({ event });
    return link.drained();
  };
  let last: Typed = { held: "" };
  for (let message = await link.next<PersonInput>(); message; message = await link.next<PersonInput>()) {
    if ("size" in message) {
      resized?.(message.size);
      continue;
    }
    // Keys that were typed before the question appeared must not count as its answer.
    if (last.approval && "typed" in message) {
      await show({ note: "What followed that line was not sent" });
      continue;
    }
    const wasHeld = last.held;
    try {
      await bench.reloadConfig();
      if (bench.workspace.configError && ("typed" in message || message.approved)) throw bench.workspace.configError;
      if ("approved" in message) {
        if (message.approved) await peer.requirePerson();
        last = await person.confirm(message.approved);
      } else {
        const keys = message.typed.replace(/\r\n?/g, LINE_ENDINGS[connection.settings.eol]);
        last = await person.type(Buffer.from(keys, "latin1"));
      }
    } catch (error) {
      last = { held: "" };
      await person.confirm(false);
      await show({ note: `Not sent: ${reportOf(error).message}` });
    }
    if (last.held !== wasHeld) await show({ held: last.held });
    if (last.approval) await show({ approval: last.approval });
  }
  // The person has left, so decline any line of theirs that still waits for approval.
  await person.confirm(false);
}

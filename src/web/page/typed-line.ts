import type { HeldLine } from "../../connection/person.ts";
import type { InputFeedback } from "../../ipc/views.ts";
import { element, requireElement, setText } from "./dom.ts";

const [heldLine, note] = [requireElement("#held"), requireElement("#note")];

function showHeld({ held, cursor }: HeldLine): void {
  const [under = ""] = held.slice(cursor);
  const parts = [held.slice(0, cursor), element("span", "caret", under), held.slice(cursor + under.length)];
  heldLine.replaceChildren(...(held === "" ? [] : parts));
}

/** Shows, under the terminal, the line that a guard holds back and what became of it. */
export class TypedLine {
  /** The id of the approval that the last line waits for. */
  awaits: string | undefined;

  take(feedback: InputFeedback): void {
    if ("held" in feedback) showHeld(feedback);
    else if ("note" in feedback) setText(note, feedback.note);
    else {
      this.awaits = feedback.approval?.id;
      setText(note, this.awaits ? "Not sent yet: approve or decline your line. Ctrl-C withdraws it." : "");
    }
  }

  /** The server drops an unsent line when its socket closes. */
  drop(): void {
    heldLine.replaceChildren();
    if (this.awaits) this.take({ approval: null });
  }
}

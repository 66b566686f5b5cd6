import type { RecordedJournal } from "../log-messages.ts";
import { arrange, element, requireElement, setText } from "./dom.ts";
import { byteCount, clockTime } from "./format.ts";

const fold = requireElement<HTMLDetailsElement>("#recorded");
const list = requireElement("#recorded div");

function describe({ bytes, at }: RecordedJournal): string {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  const when = isToday
    ? clockTime(at).slice(0, 5)
    : date.toLocaleDateString("en-GB", { day: "numeric", month: "short" });
  return at > 0 ? `${byteCount(bytes)} · ${when}` : "";
}

/** The journals of the connections that no server has open. */
export class RecordedList {
  private journals: RecordedJournal[] = [];
  private open: string[] = [];
  private chosen: string | undefined;
  private buttons = new Map<string, HTMLElement>();
  private readonly choose: (name: string) => void;

  constructor(choose: (name: string) => void, refresh: () => void) {
    this.choose = choose;
    fold.ontoggle = () => fold.open && refresh();
    window.addEventListener("focus", refresh);
  }

  get newest(): string | undefined {
    return this.journals[0]?.name;
  }

  take(journals: RecordedJournal[]): void {
    this.journals = journals;
    this.show(this.open, this.chosen);
  }

  show(open: string[], chosen: string | undefined): void {
    [this.open, this.chosen] = [open, chosen];
    const closed = this.journals.filter(({ name }) => !open.includes(name));
    this.buttons = new Map(closed.map((journal) => [journal.name, this.buttonOf(journal)]));
    fold.hidden = closed.length === 0;
    setText(requireElement("#recorded small"), String(closed.length));
    arrange(list, [...this.buttons.values()]);
  }

  private buttonOf(journal: RecordedJournal): HTMLElement {
    const { name } = journal;
    const button = this.buttons.get(name) ?? element("button", "", element("strong", "", name), element("span"));
    setText(button.lastElementChild as HTMLElement, describe(journal));
    button.title = name;
    button.ariaCurrent = String(name === this.chosen);
    button.onclick = () => {
      // In a narrow window the list is a drop-down, which would cover the lines.
      if (getComputedStyle(list).position === "absolute") {
        fold.open = false;
        requireElement("#recorded summary").focus();
      }
      this.choose(name);
    };
    return button;
  }
}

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

/** In a narrow window the list is a drop-down, which covers other parts while it is open. */
function closeDropDown(): void {
  if (!fold.open || getComputedStyle(list).position !== "absolute") return;
  if (list.contains(document.activeElement)) requireElement("#recorded summary").focus();
  fold.open = false;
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
    for (const name of ["pointerdown", "focusin"])
      window.addEventListener(name, ({ target }) => fold.contains(target as Node) || closeDropDown(), true);
    fold.addEventListener("keydown", ({ key }) => key === "Escape" && closeDropDown());
  }

  get newest(): string | undefined {
    return this.journals[0]?.name;
  }

  has(name: string): boolean {
    return this.buttons.has(name);
  }

  take(journals: RecordedJournal[]): void {
    this.journals = journals;
    this.show(this.open, this.chosen);
  }

  show(open: string[], chosen: string | undefined): void {
    [this.open, this.chosen] = [open, chosen];
    const closed = this.journals.filter(({ name }) => !open.includes(name));
    this.buttons = new Map(closed.map((journal) => [journal.name, this.buttonOf(journal)]));
    fold.hidden = requireElement("#welcome-search").hidden = closed.length === 0;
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
      closeDropDown();
      this.choose(name);
    };
    return button;
  }
}

import { counted } from "../../text/counted.ts";
import type { LogPlace, RecordedJournal } from "../log-messages.ts";
import { requireElement, setText } from "./dom.ts";
import { isKeyF } from "./find-key.ts";
import { LogClient } from "./log-client.ts";
import { type Aim, LogPane, NEWEST } from "./log-pane.ts";
import { eventRow } from "./log-rows.ts";
import { RecordedList } from "./recorded-list.ts";
import { SearchBar } from "./search-bar.ts";
import { onTimelineChoice } from "./timeline-choice.ts";

/** How far down the pane a match is shown. More of what came before it is in view than of what followed. */
const TARGET_SHARE = 0.55;
const COPIED_MS = 1500;

const view = requireElement("#log");
const rows = requireElement("#log-rows");
const hint = requireElement("#log-hint");
const copyButton = requireElement("#log-copy");

const report = (problem: string): void => setText(requireElement("#log-note"), problem);

const atMatch: Aim = (_, target) => {
  target?.classList.add("current");
  return [target, TARGET_SHARE];
};

/** Marks the place of a timeline entry. An event that the page already has a row for is not repeated. */
function atEntry(entry: HTMLElement): Aim {
  const place = { offset: Number(entry.dataset.offset), at: Number(entry.dataset.at) };
  const [, label = "", text = ""] = [...entry.children].map(({ textContent }) => textContent ?? "");
  return (page, target, start) => {
    if (place.offset < start) {
      report("The output around that entry has left the journal. This is the oldest that it holds.");
      return [page, 0];
    }
    const own = [...page.querySelectorAll<HTMLElement>(".event")].find(
      ({ dataset }) => dataset.at === entry.dataset.at,
    );
    const row = own ?? page.insertBefore(eventRow(place, label, `entry ${entry.className}`, text), target);
    row.classList.add("current");
    return [row, TARGET_SHARE];
  };
}

/** The history of a connection, open or closed. It lies over the terminal, which goes on beneath it. */
export class LogView {
  /** The name of the journal that is shown. */
  private name: string | undefined;
  /** The name of the connection in the terminal. */
  private live: string | undefined;
  private openNames: string | undefined;
  private opener: Element | null = null;
  private readonly changed: () => void;
  private readonly client = new LogClient((journals: RecordedJournal[]) => this.recorded.take(journals));
  private readonly recorded = new RecordedList(
    (name) => this.browse(name, NEWEST),
    () => this.client.list(),
  );
  private readonly pane = new LogPane((place) => this.client.page(this.name ?? "", place), report);
  private readonly bar = new SearchBar({
    find: (query, take) => {
      report("");
      this.pane.unmark();
      this.client.find(this.name ?? "", query, take);
    },
    showMatch: (match) => void this.pane.jump({ match }, atMatch),
    report,
  });

  /** `changed` is called when the view has opened or closed. */
  constructor(changed: () => void) {
    this.changed = changed;
    // This listens in the capture phase, so that the terminal never gets the key.
    window.addEventListener("keydown", (event) => this.press(event), true);
    requireElement("#log-close").onclick = () => this.close();
    requireElement("#log-open").onclick = requireElement("#welcome-search").onclick = () => this.search();
    copyButton.onclick = () => this.copy();
    onTimelineChoice((entry) => this.browse(this.live, { around: Number(entry.dataset.offset) }, atEntry(entry)));
  }

  /** True while it shows a journal other than that of the terminal's connection. */
  get isElsewhere(): boolean {
    return this.name !== undefined && this.name !== this.live;
  }

  get isOpen(): boolean {
    return this.name !== undefined;
  }

  /** `open` has the names of all connections that a server has. */
  show(live: string | undefined, open: string[]): void {
    this.live = live;
    if (this.openNames !== open.join()) this.client.list();
    this.openNames = open.join();
    this.recorded.show(open, this.name);
    document.body.classList.toggle("elsewhere", this.isElsewhere);
    setText(requireElement("#log-close span"), this.name && open.includes(this.name) ? "Back to live" : "Close");
  }

  search(): void {
    const name = this.name ?? this.live ?? this.recorded.newest;
    if (name === undefined) return;
    if (!this.isOpen) {
      this.open(name, NEWEST);
      // A person who was typing may have meant the key for the device.
      hint.hidden = !(this.opener instanceof HTMLTextAreaElement);
      this.bar.search();
    }
    this.bar.focus();
  }

  /** Shows the journal of a closed connection. False if there is none of that name. */
  openRecorded(name: string): boolean {
    if (this.recorded.has(name)) this.browse(name, NEWEST);
    return this.name === name;
  }

  /** Goes on from the terminal's oldest line, which is `linesUp` lines before the offset `end`. */
  scrollBack(end: number, linesUp: number): void {
    this.browse(this.live, { around: end, linesUp }, (_, target) => [target, 0.25]);
  }

  close(): void {
    if (!this.isOpen) return;
    this.bar.stop();
    this.pane.clear();
    this.cover(undefined);
    if (this.opener instanceof HTMLElement) this.opener.focus();
  }

  private browse(name: string | undefined, place: LogPlace, aim?: Aim): void {
    if (name === undefined) return;
    this.bar.stop();
    this.open(name, place, aim);
    rows.focus({ preventScroll: true });
  }

  private open(name: string, place: LogPlace, aim?: Aim): void {
    if (!view.contains(document.activeElement)) this.opener = document.activeElement;
    if (name !== this.name) this.pane.clear();
    setText(requireElement("#log-name"), name);
    hint.hidden = true;
    this.cover(name);
    view.scrollIntoView({ block: "nearest" });
    void this.pane.jump(place, aim);
  }

  private cover(name: string | undefined): void {
    this.name = name;
    view.hidden = !this.isOpen;
    for (const covered of document.querySelectorAll<HTMLElement>("main > :not(#log)")) covered.inert = this.isOpen;
    this.changed();
  }

  private press(event: KeyboardEvent): void {
    const isFind = isKeyF(event) && (event.ctrlKey || event.metaKey) && !event.altKey;
    // Ctrl-Cmd-F is the full screen of macOS.
    if (isFind && !(event.ctrlKey && event.metaKey) && (this.name ?? this.live ?? this.recorded.newest)) this.search();
    else if (event.key === "Escape" && this.isOpen && !event.isComposing) this.close();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  /** Copies the selection, or else the current match, or else the lines in view. */
  private async copy(): Promise<void> {
    const selection = getSelection();
    const { top, bottom } = rows.getBoundingClientRect();
    const inView = [...rows.querySelectorAll(".line")].filter((line) => {
      const box = line.getBoundingClientRect();
      return box.bottom > top && box.top < bottom;
    });
    const match = inView.filter(({ classList }) => classList.contains("current"));
    const selected = rows.contains(selection?.anchorNode ?? null) ? String(selection) : "";
    const text =
      selected ||
      (match.length > 0 ? match : inView)
        .map(({ textContent }) => textContent)
        .join("")
        .slice(0, -1);
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      report("The browser does not let this page copy. Select the text, and copy it yourself.");
      return;
    }
    const count = text.trimEnd().split("\n").length;
    setText(copyButton, `Copied ${counted(count, "line")}`);
    window.setTimeout(() => setText(copyButton, "Copy"), COPIED_MS);
  }
}

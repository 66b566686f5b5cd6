import type { LogPage, LogPlace } from "../log-messages.ts";
import { element, requireElement, setText } from "./dom.ts";
import { byteCount, clockTime } from "./format.ts";
import { rowOf } from "./log-rows.ts";

/** @limit Lines of history that the page holds. @past Those furthest from view go, and are read again when needed. */
const MAX_ROWS = 2000;
/** Pages of very long lines have few rows. */
const MAX_PAGES = 12;
/** The next page is read when the edge of what is loaded is this near. */
const MARGIN_PX = 1200;
export const NEWEST = { around: Number.MAX_SAFE_INTEGER };

const pane = requireElement("#log-rows");
const slider = requireElement<HTMLInputElement>("#log-position");

interface ShownPage extends Pick<LogPage, "from" | "to" | "start" | "end"> {
  node: HTMLElement;
}

/**
 * Returns the row of a new page to scroll to, and how far down the pane it goes. It may also mark that row. `start` is the
 * oldest offset that the journal holds.
 */
export type Aim = (page: HTMLElement, target: Element | null, start: number) => [row: Element | null, share: number];

/** The lines of a journal, which scroll without end. It holds only the pages near those in view. */
export class LogPane {
  private pages: ShownPage[] = [];
  /** Counts the jumps, so that a page that was asked for before one is dropped. */
  private jumps = 0;
  private isReading = false;
  private readonly read: (place: LogPlace) => Promise<LogPage>;
  private readonly report: (problem: string) => void;

  constructor(read: (place: LogPlace) => Promise<LogPage>, report: (problem: string) => void) {
    this.read = read;
    this.report = report;
    pane.addEventListener("scroll", () => {
      this.showPosition();
      void this.extend();
    });
    // At the very end nothing scrolls, but the device may have printed more.
    pane.addEventListener("wheel", ({ deltaY }) => void (deltaY > 0 && this.extend(true)), { passive: true });
    pane.addEventListener("keydown", (event) => this.press(event));
    slider.addEventListener("input", () => this.slide());
  }

  clear(): void {
    this.jumps++;
    this.pages = [];
    this.isReading = false;
    pane.replaceChildren();
    setText(requireElement("#log-time"), "");
  }

  async jump(place: LogPlace, aim: Aim = (_, target) => [target, 0]): Promise<void> {
    this.jumps++;
    const page = await this.load(place);
    if (!page) return;
    const shown = this.render(page);
    this.pages = [shown];
    pane.replaceChildren(shown.node);
    const [row, share] = aim(shown.node, shown.node.children[page.target ?? 0] ?? null, page.start);
    // In a line that is taller than the pane, it is the match that must be in view.
    const sought = row?.querySelector("mark") ?? row;
    if (!sought) pane.scrollTop = pane.scrollHeight;
    else
      pane.scrollTop +=
        sought.getBoundingClientRect().top - pane.getBoundingClientRect().top - share * pane.clientHeight;
    this.showPosition();
    await this.extend();
  }

  /** Removes the marks of a search. */
  unmark(): void {
    for (const mark of pane.querySelectorAll("mark")) mark.replaceWith(...mark.childNodes);
    pane.querySelector(".line.current")?.classList.remove("current");
  }

  /** Undefined if the page could not be read, or is no longer wanted. */
  private async load(place: LogPlace): Promise<LogPage | undefined> {
    const { jumps } = this;
    this.isReading = true;
    try {
      const page = await this.read(place);
      if (jumps !== this.jumps) return undefined;
      if (page.problems.length > 0) this.report(page.problems.join(" "));
      return page;
    } catch (error) {
      if (jumps === this.jumps) this.report((error as Error).message);
      return undefined;
    } finally {
      if (jumps === this.jumps) this.isReading = false;
    }
  }

  private render({ from, to, start, end, rows }: LogPage): ShownPage {
    const node = element("div", "page");
    for (const row of rows) node.append(rowOf(row));
    if (from <= start)
      node.dataset.start =
        start > 0
          ? `The ${byteCount(start)} before this were removed to keep the journals within their size`
          : "Start of the journal";
    return { from, to, start, end, node };
  }

  /** Reads the pages that are about to come into view. With `forNew`, it also looks past the last end that it saw. */
  private async extend(forNew = false): Promise<void> {
    for (let wantsNew = forNew; !this.isReading; wantsNew = false) {
      const [first, last] = [this.pages[0], this.pages.at(-1)];
      if (!first || !last) return;
      const isNearEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < MARGIN_PX;
      if (pane.scrollTop < MARGIN_PX && first.from > first.start) {
        if (!(await this.addOlder(first))) return;
      } else if (!isNearEnd || !(last.to < last.end || wantsNew) || !(await this.addNewer(last))) return;
    }
  }

  private async addOlder(first: ShownPage): Promise<boolean> {
    const page = await this.load({ before: first.from });
    if (!page) return false;
    const shown = this.render(page);
    this.keepingPlace(() => pane.prepend(shown.node));
    this.pages.unshift(shown);
    const bottom = pane.getBoundingClientRect().bottom + MARGIN_PX;
    while (this.isFull && (this.pages.at(-1)?.node.getBoundingClientRect().top ?? 0) > bottom)
      this.pages.pop()?.node.remove();
    return true;
  }

  private async addNewer(last: ShownPage): Promise<boolean> {
    // The journal's last line may have been unfinished. A page that ends with it is cut before it, and read on from there.
    const unfinished = last.to === last.end ? [...last.node.querySelectorAll<HTMLElement>(".line")].at(-1) : undefined;
    const from = unfinished ? Number(unfinished.dataset.offset) : last.to;
    const page = await this.load({ after: from });
    if (!page || page.to <= last.to) return false;
    for (const row of last.node.querySelectorAll<HTMLElement>("[data-offset]:not(.entry)"))
      if (Number(row.dataset.offset) >= from) row.remove();
    Object.assign(last, { to: from, end: page.end });
    const shown = this.render(page);
    if (this.pages[0]?.node.dataset.start) delete shown.node.dataset.start;
    pane.append(shown.node);
    this.pages.push(shown);
    const top = pane.getBoundingClientRect().top - MARGIN_PX;
    while (this.isFull && (this.pages[0]?.node.getBoundingClientRect().bottom ?? top) < top)
      this.keepingPlace(() => this.pages.shift()?.node.remove());
    return true;
  }

  private get isFull(): boolean {
    return (
      this.pages.length > MAX_PAGES || this.pages.reduce((sum, { node }) => sum + node.childElementCount, 0) > MAX_ROWS
    );
  }

  /** Changes what is above the view, and keeps the same lines in it. */
  private keepingPlace(change: () => void): void {
    const { scrollTop } = pane;
    const bottomOf = (): number => (pane.lastElementChild?.getBoundingClientRect().bottom ?? 0) + pane.scrollTop;
    const before = bottomOf();
    change();
    pane.scrollTop = scrollTop + bottomOf() - before;
  }

  private showPosition(): void {
    const { top } = pane.getBoundingClientRect();
    const isInView = (node: Element): boolean => node.getBoundingClientRect().bottom > top;
    const page = this.pages.find(({ node }) => isInView(node));
    const row = [...(page?.node.querySelectorAll<HTMLElement>("[data-offset]") ?? [])].find(isInView);
    if (!page || !row) return;
    const at = Number(row.dataset.at);
    const day = new Date(at).toLocaleDateString("en-GB", { day: "numeric", month: "short", year: "numeric" });
    slider.ariaValueText = `${day} ${clockTime(at)}`;
    setText(requireElement("#log-time"), slider.ariaValueText);
    // The slider is left alone while it is being moved, since its steps can be finer than a line.
    if (slider === document.activeElement) return;
    const last = this.pages.at(-1);
    const isAtEnd = last?.to === last?.end && pane.scrollHeight - pane.scrollTop - pane.clientHeight < 2;
    slider.valueAsNumber = isAtEnd ? 1 : (Number(row.dataset.offset) - page.start) / (page.end - page.start || 1);
  }

  private slide(): void {
    const { start = 0, end = 0 } = this.pages.at(-1) ?? {};
    const share = slider.valueAsNumber;
    if (share === 0) this.showOldest();
    else void this.jump(share === 1 ? NEWEST : { around: Math.round(start + share * (end - start)) });
  }

  private showOldest(): void {
    void this.jump({ after: 0 }, (page) => [page, 0]);
  }

  private press(event: KeyboardEvent): void {
    if (event.key === "Home") this.showOldest();
    else if (event.key === "End") void this.jump(NEWEST);
    else if (event.key === "ArrowDown" || event.key === "PageDown") void this.extend(true);
    if (event.key === "Home" || event.key === "End") event.preventDefault();
  }
}

import type { LogQuery, LogReply } from "../log-messages.ts";
import { requireElement, setText } from "./dom.ts";

const TYPING_MS = 150;

const input = requireElement<HTMLInputElement>("#search-text");
const progress = requireElement<HTMLProgressElement>("#search-progress");
const [matchCase, regex] = [requireElement("#search-case"), requireElement("#search-regex")];
const [older, newer] = [requireElement("#search-older"), requireElement("#search-newer")];

const withCommas = (count: number): string => count.toLocaleString("en");

export interface SearchTarget {
  find(query: LogQuery, take: (reply: LogReply) => void): void;
  /** Match 0 is the newest. */
  showMatch(number: number): void;
  report(problem: string): void;
}

/** The search field, its options, and the steps from match to match. */
export class SearchBar {
  private readonly target: SearchTarget;
  private matches = 0;
  private current = 0;
  /** The share of the journal that has been searched. Undefined if there is no search. */
  private searched: number | undefined;
  /** True if the person has asked for an older match than the search has found so far. */
  private wantsOlder = false;
  private timer: number | undefined;

  constructor(target: SearchTarget) {
    this.target = target;
    input.addEventListener("input", () => {
      clearTimeout(this.timer);
      this.timer = window.setTimeout(() => this.search(), TYPING_MS);
    });
    input.addEventListener("keydown", (event) => {
      const step = { Enter: event.shiftKey ? -1 : 1, ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (!step || event.isComposing) return;
      event.preventDefault();
      this.step(step);
    });
    older.onclick = () => this.step(1);
    newer.onclick = () => this.step(-1);
    for (const option of [matchCase, regex]) {
      option.onclick = () => {
        option.ariaPressed = String(option.ariaPressed !== "true");
        this.search();
      };
    }
  }

  focus(): void {
    input.focus();
    input.select();
  }

  search(): void {
    this.start(input.value);
  }

  /** Ends the search, and keeps its text for the next time. */
  stop(): void {
    this.start("");
  }

  private start(text: string): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    [this.matches, this.current, this.searched] = [0, 0, text ? 0 : undefined];
    this.wantsOlder = false;
    input.ariaInvalid = "false";
    this.show();
    const query = { text, matchCase: matchCase.ariaPressed === "true", regex: regex.ariaPressed === "true" };
    this.target.find(query, (reply) => this.take(reply));
  }

  private take(reply: LogReply): void {
    if ("problem" in reply) {
      [this.matches, this.searched] = [0, undefined];
      input.ariaInvalid = "true";
      this.target.report(reply.problem);
    } else if ("matches" in reply) {
      if (this.matches === 0 && reply.matches > 0) this.target.showMatch(0);
      ({ matches: this.matches, searched: this.searched } = reply);
      if (this.wantsOlder && this.matches > this.current + 1) this.step(1);
    }
    this.show();
  }

  /** A step of 1 goes to an older match. */
  private step(step: number): void {
    const next = this.current + step;
    const isRunning = this.searched !== undefined && this.searched < 1;
    this.wantsOlder = isRunning && this.matches > 0 && next === this.matches;
    if (this.timer === undefined && next >= 0 && next < this.matches) this.current = next;
    else if (this.timer === undefined && isRunning) return;
    // Past either end the search starts again, since the device may have printed more matches by now.
    else {
      this.search();
      return;
    }
    this.target.showMatch(this.current);
    this.show();
  }

  private show(): void {
    const { matches, current, searched } = this;
    const isRunning = searched !== undefined && searched < 1;
    const found =
      matches > 0 ? `${withCommas(current + 1)} of ${withCommas(matches)}` : isRunning ? "Searching" : "No matches";
    const count = requireElement("#search-count");
    // A screen reader waits with the count until it is final.
    count.ariaBusy = String(isRunning);
    setText(count, searched === undefined ? "" : isRunning ? `${found} · ${Math.floor(searched * 100)}%` : found);
    progress.hidden = !isRunning;
    progress.value = searched ?? 0;
    for (const button of [older, newer]) button.ariaDisabled = String(matches === 0);
  }
}

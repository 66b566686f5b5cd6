import { type Entry, joinWrites, WRITE_BYTES_SHOWN, type Write } from "../../ipc/views.ts";
import { isPerson } from "../../journal/events.ts";
import type { ResolvedCrash } from "../../symbols/resolve.ts";
import { frameItems } from "./backtrace.ts";
import { element, requireElement } from "./dom.ts";
import { describeEvent, type Tone } from "./event-words.ts";
import { byteCount, clockTime, escapedBytes, shortenPaths } from "./format.ts";

const MAX_ROWS = 500;

const list = requireElement("#timeline");

function row(at: number, label: string, tone: Tone, ...body: (Node | string)[]): HTMLElement {
  const time = element("time", "", clockTime(at));
  time.title = new Date(at).toISOString();
  return element("li", tone, time, element("span", "label", label), element("div", "", ...body));
}

function writeRow({ at, sent, length, by }: Write): HTMLElement {
  const code = element("code", "", escapedBytes(sent));
  if (by === "bench") return row(at, "bench", "plain", "answered a terminal query: ", code);
  const author = isPerson(by) ? "person" : "agent";
  const rest = length > sent.length ? [element("span", "muted", ` … ${byteCount(length)} in all`)] : [];
  return row(at, author, author, code, ...rest);
}

function crashRow(
  at: number,
  { kind, reason, task, fault_address, backtrace, warning }: ResolvedCrash,
  projectDir: string,
): HTMLElement {
  const facts = [kind.replace("_", " "), task && `task ${task}`, fault_address && `address ${fault_address}`];
  const frames = frameItems(backtrace, projectDir);
  const node = row(at, "crash", "bad", element("strong", "", reason));
  const more = [element("p", "muted", facts.filter(Boolean).join(" · ")), element("ol", "", ...frames)];
  node.append(element("div", "crash", ...more, element("p", "muted", shortenPaths(warning ?? "", projectDir))));
  return node;
}

/** The list of writes and events, newest first. */
export class Timeline {
  private readonly previews = new Map<string, string>();
  private readonly projectDir: string;
  private lastWrite: Write | undefined;

  constructor(projectDir: string) {
    this.projectDir = projectDir;
  }

  add(entries: Entry[], omitted: boolean): void {
    if (omitted) {
      this.lastWrite = undefined;
      list.prepend(element("li", "gap", "Some entries from around here are left out. The journal has them."));
    }
    for (const entry of entries) {
      const node = this.rowOf(entry);
      if (!node) continue;
      // The history opens at this place when the row is chosen.
      Object.assign(node.dataset, { at: entry.at, offset: (this.lastWrite ?? entry).offset });
      node.tabIndex = -1;
      list.prepend(node);
    }
    while (list.childElementCount > MAX_ROWS) list.lastElementChild?.remove();
  }

  dispose(): void {
    list.replaceChildren();
  }

  private rowOf(entry: Entry): HTMLElement | undefined {
    if ("sent" in entry) return writeRow(this.joined(entry));
    this.lastWrite = undefined;
    if ("crash" in entry) return crashRow(entry.at, entry.crash, this.projectDir);
    if (entry.event === "preview") this.remember(entry.detail.id, entry.detail.actions);
    const write = "id" in entry.detail ? this.previews.get(entry.detail.id) : undefined;
    const words = describeEvent(entry, write ?? "an earlier write");
    return words && row(entry.at, words[0], words[1], String(words[2]));
  }

  /**
   * Remembers a preview's text, since later events give only its id. Paths are shortened, but bytes to be sent never
   * are.
   */
  private remember(id: string, actions: string[]): void {
    const text = actions
      .map((action) => (action.startsWith("send ") ? action : shortenPaths(action, this.projectDir)))
      .join(", ");
    this.previews.set(id, text.length > WRITE_BYTES_SHOWN ? `${text.slice(0, WRITE_BYTES_SHOWN)}…` : text);
    const [oldest] = this.previews.keys();
    if (oldest && this.previews.size > MAX_ROWS) this.previews.delete(oldest);
  }

  /** Merges a write into the one that it continues, and removes that one's row. */
  private joined(write: Write): Write {
    const whole = this.lastWrite && joinWrites(this.lastWrite, write);
    if (whole) list.firstElementChild?.remove();
    this.lastWrite = whole ?? write;
    return this.lastWrite;
  }
}

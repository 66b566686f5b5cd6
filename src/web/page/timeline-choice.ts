import { requireElement } from "./dom.ts";

const ENTRY = "#timeline > [data-offset]";

/**
 * Calls `choose` with the timeline's row that is clicked, or on which Enter is pressed. The timeline is one stop for
 * Tab, and the arrow keys move within it.
 */
export function onTimelineChoice(choose: (entry: HTMLElement) => void): void {
  const list = requireElement("#timeline");
  list.tabIndex = 0;
  list.ariaDescription = "Arrow keys choose an entry, and Enter shows its place in the output.";
  list.addEventListener("click", ({ target }) => {
    const entry = target instanceof Element && target.closest<HTMLElement>(ENTRY);
    // A drag that selects text, such as a backtrace, ends in a click too.
    const isSelecting = entry && getSelection()?.type === "Range" && getSelection()?.containsNode(entry, true);
    if (entry && !isSelecting) choose(entry);
  });
  list.addEventListener("keydown", (event) => {
    const entries = [...document.querySelectorAll<HTMLElement>(ENTRY)].filter((entry) => entry.offsetParent);
    const index = entries.indexOf(event.target as HTMLElement);
    const next = { Enter: index, ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: entries.length }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    const entry = entries[Math.max(0, Math.min(next, entries.length - 1))];
    entry?.focus();
    if (entry && event.key === "Enter") choose(entry);
  });
}

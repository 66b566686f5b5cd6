import type { Write } from "./views.ts";

export const WRITE_BYTES_SHOWN = 256;
const SAME_WRITE_MS = { person: 10_000, agent: 250 };

/** The keys of a line, or the pieces of a slow write, are one write. Undefined if these are two. The page runs this too. */
export function joinWrites(before: Write, next: Write): Write | undefined {
  const soon = next.at - before.at < SAME_WRITE_MS[next.by === "agent" ? "agent" : "person"];
  if (before.endsLine || before.by !== next.by || !soon) return undefined;
  return { ...next, sent: (before.sent + next.sent).slice(0, WRITE_BYTES_SHOWN), length: before.length + next.length };
}

import type { ResolvedFrame } from "../../symbols/backtrace.ts";
import { element } from "./dom.ts";
import { shortenPaths } from "./format.ts";

/** A file outside the project, such as an SDK's, is known by its name and folder. */
function shortFile(file: string, projectDir: string): string {
  const path = shortenPaths(file, projectDir);
  const parts = path.split(/[\\/]/);
  return path === file && parts.length > 4 ? `…/${parts.slice(-2).join("/")}` : path;
}

/** One list item for each frame. */
export function frameItems(backtrace: ResolvedFrame[], projectDir: string): HTMLElement[] {
  return backtrace.map(({ function: name, address, file, line, inlined, guess, repeats }) => {
    const place = [
      file && `${shortFile(file, projectDir)}:${line ?? "?"}`,
      inlined && "(inlined)",
      repeats && `(${repeats} calls)`,
      guess && "(a guess from the stack)",
    ];
    const where = element("span", "muted", place.filter(Boolean).join(" "));
    where.title = file ?? "";
    return element("li", "", element("code", "", name ?? address ?? "?", " ", where));
  });
}

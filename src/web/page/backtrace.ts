import type { ResolvedFrame } from "../../symbols/backtrace.ts";
import { element } from "./dom.ts";
import { shortenPaths } from "./format.ts";

/** One list item for each frame. */
export function frameItems(backtrace: ResolvedFrame[], projectDir: string): HTMLElement[] {
  return backtrace.map(({ function: name, address, file, line, inlined, guess, repeats }) => {
    const place = [
      file && `${shortenPaths(file, projectDir)}:${line ?? "?"}`,
      inlined && "(inlined)",
      repeats && `(${repeats} calls)`,
      guess && "(a guess from the stack)",
    ];
    const where = element("span", "muted", place.filter(Boolean).join(" "));
    return element("li", "", element("code", "", name ?? address ?? "?", " ", where));
  });
}

// Tells a Linux oops that is happening from one that dmesg or the like prints from the kernel's log.
import type { Dump } from "./dump.ts";
import type { Line } from "./line.ts";

const LOG_COMMAND = /^(?:sudo )?(?:dmesg|logread|journalctl|(?:cat|grep|head|tail) .*\/(?:var\/log|sys\/fs\/pstore)\/)/;
/** These follow the log as it grows, or run another command next, so what comes may be new. */
const MAY_GO_LIVE = /[;&]| -[a-zA-Z]*[wWf]| --follow/;
const PRINTK_TIME = /\[ *(\d{1,10}\.\d{6})\]/;
const MAX_REMEMBERED = 256;

export const LOG_COMMAND_MARKERS = [
  "# dmesg",
  "$ dmesg",
  "sudo dmesg",
  "logread",
  "journalctl",
  "/var/log/",
  "/fs/pstore",
];

const timed = ({ raw, text }: Line): string => `${PRINTK_TIME.exec(raw)?.[1]} ${text}`;

/**
 * An oops that is first seen in the output of dmesg, logread or journalctl counts as survived. One that was seen before
 * is not reported again.
 */
export class KernelLog {
  /** True from a typed command that prints the log until the next prompt. */
  replaying = false;
  /** The lines that opened or could have opened this boot's dumps, with their times and without. */
  readonly #seen = new Set<string>();

  read({ prompt, text }: Line): void {
    if (prompt) this.replaying = LOG_COMMAND.test(text) && !MAY_GO_LIVE.test(text);
  }

  booted(): void {
    this.replaying = false;
    this.#seen.clear();
  }

  /** Remembers a dump, and returns true if it has been printed before. `replayed` is `replaying` at its start. */
  isRepeat({ opening, lines, format }: Dump, replayed: boolean): boolean {
    if (replayed ? this.#seen.has(opening.text) : PRINTK_TIME.test(opening.raw) && this.#seen.has(timed(opening)))
      return true;
    for (const line of lines.filter(({ text, raw }) => format.opens(text, raw)))
      this.#seen.add(timed(line)).add(line.text);
    for (const oldest of this.#seen) if (this.#seen.size > MAX_REMEMBERED) this.#seen.delete(oldest);
    return false;
  }
}

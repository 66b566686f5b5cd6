import { invalidArgument } from "../base/errors.ts";
import { keyText } from "../text/keys.ts";

const ESC = "\x1b";
/** Matches a terminal's replies: cursor position, status, identity, window, mode, colour and capability reports. */
const REPORTS = new RegExp(
  `${ESC}\\[(?:\\??\\d+;\\d+R|\\d+n|[?>][\\d;]*c|[\\d;]+t|\\??[\\d;]+\\$y|\\?\\d+u)|${ESC}[\\]P][^\x07${ESC}]*(?:\x07|${ESC}\\\\)`,
  "g",
);

/** Removes the terminal's replies to a device's queries from the keys. The bench has already answered those queries. */
export function withoutReports(keys: string): string {
  return keys.replace(REPORTS, "");
}

/** xterm's modifyOtherKeys and kitty's keyboard protocol, which editors and shells turn on. */
const KEY_MODES = new RegExp(`${ESC}\\[(?:>[\\d;]*m|[<=>][\\d;]*u)`, "g");
const UNFINISHED_KEY_MODE = new RegExp(`${ESC}(?:\\[(?:[<=>][\\d;]{0,16})?)?$`);

/**
 * Returns a filter that strips KEY_MODES from a stream of output. In those modes the detach key would not be
 * recognised.
 */
export function keyModeFilter(): (output: Buffer) => Buffer {
  let unfinished = "";
  return (output) => {
    const text = (unfinished + output.toString("latin1")).replace(KEY_MODES, "");
    unfinished = UNFINISHED_KEY_MODE.exec(text)?.[0] ?? "";
    return Buffer.from(text.slice(0, text.length - unfinished.length), "latin1");
  };
}

export function escapeKey(name: string): string {
  const key = keyText(name, { enter: "", applicationKeys: false });
  if (/^\p{Cc}$/u.test(key) && !`${ESC}\t\r\n\x7f`.includes(key)) return key;
  throw invalidArgument(`--escape cannot be "${name}".`, "Give a control key that you do not type, such as ctrl-t.");
}

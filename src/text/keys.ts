import { invalidArgument } from "../base/errors.ts";
import { nearestName } from "../base/nearest.ts";

/** The final letters of the cursor keys. They follow ESC [, or ESC O in application mode. */
const CURSOR_KEYS = new Map(Object.entries({ up: "A", down: "B", right: "C", left: "D", home: "H", end: "F" }));

const KEYS = new Map(
  Object.entries({
    tab: "\t",
    space: " ",
    esc: "\x1b",
    escape: "\x1b",
    backspace: "\x7f",
    insert: "\x1b[2~",
    delete: "\x1b[3~",
    pageup: "\x1b[5~",
    pagedown: "\x1b[6~",
    "shift-tab": "\x1b[Z",
    "ctrl-space": "\x00",
    ...Object.fromEntries(
      ["OP", "OQ", "OR", "OS", "[15~", "[17~", "[18~", "[19~", "[20~", "[21~", "[23~", "[24~"].map((code, index) => [
        `f${index + 1}`,
        `\x1b${code}`,
      ]),
    ),
  }),
);

/** What an xterm sends for a key. */
export function keyText(key: string, terminal: { enter: string; applicationKeys: boolean }): string {
  if ([...key].length === 1) return key;
  const name = key
    .toLowerCase()
    .replace(/^(?:(?:ctrl|control|c)[-+_]|\^)/, "ctrl-")
    .replace(/^(alt|shift)\+/, "$1-")
    .replace(/^page[-_ ]/, "page");
  if (name === "enter" || name === "return") return terminal.enter;
  if (/^ctrl-[a-z@[\\\]^_]$/.test(name)) return String.fromCharCode(name.charCodeAt(5) & 0x1f);
  if (/^alt-.$/.test(name)) return `\x1b${key.at(-1)}`;
  const cursor = CURSOR_KEYS.get(name);
  if (cursor) return `\x1b${terminal.applicationKeys ? "O" : "["}${cursor}`;
  const text = KEYS.get(name);
  if (text) return text;
  const nearest = nearestName(name, ["enter", "ctrl-c", ...CURSOR_KEYS.keys(), ...KEYS.keys()]);
  throw invalidArgument(
    `keys has no key named "${key}". Did you mean "${nearest}"?`,
    "Keys: enter, tab, esc, space, backspace, insert, delete, up, down, left, right, home, end, pageup, pagedown, f1 to f12, ctrl-X, alt-X, or one character. Text goes in data.",
  );
}

import type { IBufferCell, IBufferLine, Terminal } from "@xterm/headless";

/** The colours and attributes of a cell, or of the text to come. */
type Style = Omit<IBufferCell, "getChars" | "getCode" | "getWidth">;
/** The characters that a character set replaces. ASCII replaces none, and has no table. */
type Charset = Record<string, string> | undefined;

/** The state that xterm.js keeps private. Its serialize add-on leaves out all of this but the style. */
interface TerminalCore {
  buffer: { scrollTop: number; scrollBottom: number; savedX: number; savedY: number; savedCurAttrData: Style };
  _inputHandler: { _curAttrData: Style };
  _charsetService: { glevel: number; _charsets: Charset[] };
}

const ATTRIBUTES = [
  ["isBold", 1],
  ["isDim", 2],
  ["isItalic", 3],
  ["isUnderline", 4],
  ["isBlink", 5],
  ["isInverse", 7],
  ["isInvisible", 8],
  ["isStrikethrough", 9],
  ["isOverline", 53],
] as const;
const PLAIN = "\x1b[0m";
/** Clears the screen, and turns off all that would change where or how the cells are drawn. */
const BLANK = `${PLAIN}\x1b[r\x1b[4l\x1b[?6l\x1b[?7h\x1b(B\x0f\x1b[2J`;

const moveTo = (row: number, col: number): string => `\x1b[${row + 1};${col + 1}H`;

/** `base` is 30 for the text's colour, and 40 for the background's. */
function colourCodes(base: number, colour: number, isPalette: boolean, isRgb: boolean): number[] {
  if (isRgb) return [base + 8, 2, colour >> 16, (colour >> 8) & 0xff, colour & 0xff];
  if (!isPalette) return [];
  return colour < 16 ? [base + (colour < 8 ? colour : 52 + colour)] : [base + 8, 5, colour];
}

function styleSequence(style: Style): string {
  const codes = [
    0,
    ...ATTRIBUTES.filter(([has]) => style[has]()).map(([, code]) => code),
    ...colourCodes(30, style.getFgColor(), style.isFgPalette(), style.isFgRGB()),
    ...colourCodes(40, style.getBgColor(), style.isBgPalette(), style.isBgRGB()),
  ];
  return `\x1b[${codes.join(";")}m`;
}

/** The cells of a row. The second half of a wide character is not one. */
function cellsOf(line: IBufferLine | undefined, cols: number): IBufferCell[] {
  return Array.from({ length: cols }, (_, col) => line?.getCell(col) ?? [])
    .flat()
    .filter((cell) => cell.getWidth() > 0);
}

function paintCells(cells: IBufferCell[]): string {
  let [text, current] = ["", PLAIN];
  for (const cell of cells) {
    const style = styleSequence(cell);
    text += (style === current ? "" : style) + (cell.getChars() || " ");
    current = style;
  }
  return current === PLAIN ? text : text + PLAIN;
}

function paintRows({ buffer: { active }, rows, cols }: Terminal): string {
  let text = "";
  for (let row = 0; row < rows; row++) {
    const cells = cellsOf(active.getLine(row), cols);
    const used = cells.findLastIndex((cell) => cell.getChars() !== "" || !cell.isBgDefault()) + 1;
    // A row that wraps is drawn whole and runs into the next, so that the two are copied as one line.
    const wraps = row + 1 < rows && active.getLine(row + 1)?.isWrapped;
    const continues = row > 0 && used > 0 && active.getLine(row)?.isWrapped;
    text += (continues ? "" : moveTo(row, 0)) + paintCells(wraps ? cells : cells.slice(0, used));
  }
  return text;
}

/** `top` is the row that positions count from. */
function placeCursor({ buffer: { active }, cols }: Terminal, top: number): string {
  const { cursorX, cursorY } = active;
  const last = cursorX >= cols && cellsOf(active.getLine(cursorY), cols).at(-1);
  // Only printing in the last column leaves the cursor about to wrap.
  return last ? moveTo(cursorY - top, cols - last.getWidth()) + paintCells([last]) : moveTo(cursorY - top, cursorX);
}

/**
 * The escape sequences that draw a terminal's screen on another, and leave that one ready for the output that follows:
 * with the same cursor, saved cursor, scroll region, character sets and style.
 */
export function paint(terminal: Terminal): string {
  const { _core: core } = terminal as unknown as { _core: TerminalCore };
  const { scrollTop, scrollBottom, savedX, savedY, savedCurAttrData } = core.buffer;
  const { glevel, _charsets: charsets } = core._charsetService;
  const { originMode, insertMode, wraparoundMode } = terminal.modes;
  const designate = (charset: Charset): string => (charset?.q === "─" ? "0" : "B");
  return [
    BLANK,
    paintRows(terminal),
    `${moveTo(savedY, savedX)}${styleSequence(savedCurAttrData)}\x1b7${PLAIN}`,
    scrollTop > 0 || scrollBottom < terminal.rows - 1 ? `\x1b[${scrollTop + 1};${scrollBottom + 1}r` : "",
    originMode ? "\x1b[?6h" : "",
    placeCursor(terminal, originMode ? scrollTop : 0),
    insertMode ? "\x1b[4h" : "",
    wraparoundMode ? "" : "\x1b[?7l",
    `\x1b(${designate(charsets[0])}\x1b)${designate(charsets[1])}${glevel === 1 ? "\x0e" : ""}`,
    styleSequence(core._inputHandler._curAttrData),
  ].join("");
}

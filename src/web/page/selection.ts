import type { Terminal } from "@xterm/xterm";

/** A selection, known by its text: row numbers change when output is replayed or the terminal is resized. */
export interface SavedSelection {
  text: string;
  firstRow: string | undefined;
  rowsFromEnd: number;
  column: number;
  cells: number;
}

const rowText = ({ buffer }: Terminal, row: number): string | undefined =>
  buffer.active.getLine(row)?.translateToString(true);

export function saveSelection(terminal: Terminal): SavedSelection | undefined {
  const { start, end } = terminal.getSelectionPosition() ?? {};
  if (!start || !end) return undefined;
  return {
    text: terminal.getSelection(),
    firstRow: rowText(terminal, start.y),
    rowsFromEnd: terminal.buffer.active.baseY + terminal.buffer.active.cursorY - start.y,
    column: start.x,
    cells: (end.y - start.y) * terminal.cols + end.x - start.x,
  };
}

/** Selects the same text again, if the terminal still has it. New output can only have moved it up. */
export function restoreSelection(terminal: Terminal, saved: SavedSelection | undefined): void {
  if (!saved) return;
  const { baseY, cursorY } = terminal.buffer.active;
  let row = baseY + cursorY - saved.rowsFromEnd;
  while (row >= 0 && rowText(terminal, row) !== saved.firstRow) row--;
  if (row >= 0) terminal.select(saved.column, row, saved.cells);
  if (terminal.getSelection() !== saved.text) terminal.clearSelection();
}

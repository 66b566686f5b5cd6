// A block of Python is stored in the interpreter without being run, and one typed line then runs it. So it is waited
// for, answered and interrupted like any other command.

import { BenchError } from "../../base/errors.ts";
import { readBytes } from "../../journal/read-bytes.ts";
import type { BorrowedWire } from "../borrowed-wire.ts";
import type { Connection } from "../connection.ts";
import { LINE_ENDINGS } from "../settings.ts";
import { quotable, WireReader } from "../wire-reader.ts";
import { escaped, literal, RAW_BANNER, RawRepl } from "./raw-repl.ts";

const PROBE_MS = 2000;
const STORE_MS = 10_000;
const SEARCHED_BYTES = 64 * 1024;
/** The characters in one typed line. Escaped, they fit in a terminal's line. */
const TYPED_PIECES = /[ -~\n]{1,400}|[^ -~\n]{1,80}/gu;
const PASTED_PIECES = /.{1,512}/gsu;
const STATEMENT =
  /^(?:assert|async|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|nonlocal|pass|raise|return|try|while|with)\b/;
/** CPython prints the value of each expression of a block that is compiled like this, as its prompt does. */
const AS_INTERACTIVE = `_bw="exec(compile(__import__('ast').Interactive(__import__('ast').parse(%r,'<block>').body),'<block>','single'))"%_bw`;

/** Connections on which CPython was seen. Other programs have the same prompt. */
const ranPython = new WeakSet<Connection>();

function isExpression(line: string): boolean {
  let rest = line.replace(/'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/g, "s").replace(/#.*/, "");
  for (let before = ""; before !== rest; ) [before, rest] = [rest, rest.replace(/[([{][^()[\]{}]*[)\]}]/g, "")];
  const code = rest.replace(/[=!]=|(?<![<>])[<>]=/g, "");
  return /^\w/.test(line) && !STATEMENT.test(line) && !/[=:;'"\\()[\]{}]/.test(code);
}

/** Has MicroPython print the value of the last line, as its prompt would. */
function printingLastValue(source: string): string {
  const start = source.trimEnd().lastIndexOf("\n") + 1;
  const [before, last] = [source.slice(0, start), source.slice(start).trimEnd()];
  return last.length < 1000 && isExpression(last) && !before.endsWith("\\\n")
    ? `${before}__repl_print__((${last}\n))`
    : source;
}

/** Removes the indentation that all lines share, as in code that was copied out of a function. */
function dedented(lines: string[]): string {
  const margin = /^[ \t]*/.exec(lines.find((line) => line.trim()) ?? "")?.[0] ?? "";
  return lines.map((line) => `${line.startsWith(margin) ? line.slice(margin.length) : line}\n`).join("");
}

async function mentionsPython(connection: Connection): Promise<boolean> {
  const { journal } = connection;
  const recent = readBytes(journal, Math.max(connection.start, journal.end - SEARCHED_BYTES), journal.end);
  const { command = "" } = await connection.describe();
  if (/python|pypy/i.test(command + recent.toString("latin1"))) ranPython.add(connection);
  return ranPython.has(connection);
}

async function storeInMicroPython(wire: BorrowedWire, source: string, signal: AbortSignal): Promise<void> {
  const repl = new RawRepl(wire, STORE_MS, signal);
  try {
    await repl.restart();
    for (const { 0: piece, index } of printingLastValue(source).matchAll(PASTED_PIECES))
      await repl.run(`_bw${index === 0 ? "=" : "+="}${literal(piece)}`);
  } finally {
    await repl.leave();
  }
}

async function storeInCPython(wire: BorrowedWire, source: string, ending: string, signal: AbortSignal): Promise<void> {
  const reader = new WireReader(wire);
  const pieces = Array.from(source.matchAll(TYPED_PIECES), ([piece]) => `_bw+=u'${escaped(piece)}'`);
  for (const line of ["_bw=u''", ...pieces, AS_INTERACTIVE]) {
    signal.throwIfAborted();
    reader.text = "";
    // The mark tells the next prompt from one that a line editor draws again.
    await wire.write(Buffer.from(`${line};print('_bw'+'.')${ending}`));
    if ((await reader.take(/_bw\.\r*(?=\n)/, STORE_MS)) && (await reader.until((text) => />>> /.exec(text), STORE_MS)))
      continue;
    const message = `Python did not take the block, so none of it ran. Its last output: ${JSON.stringify(quotable(reader.text))}`;
    throw new BenchError("no_prompt", message, "Check that the prompt is Python's.");
  }
  reader.release();
}

/** Stores the lines as `_bw`. False if the program at the prompt turns out not to be Python. */
export async function storeBlock(connection: Connection, lines: string[], signal: AbortSignal): Promise<boolean> {
  const source = dedented(lines);
  const mayBeCPython = await mentionsPython(connection);
  return connection.exclusive(connection.journal.end, async (wire) => {
    const reader = new WireReader(wire);
    // MicroPython answers Ctrl-A with its raw REPL. Any other program echoes the "#", and Ctrl-U then takes both back.
    await wire.write(Buffer.from("\x01#"));
    const answer = await reader.take(new RegExp(`${RAW_BANNER.source}|#`), PROBE_MS);
    if (answer && answer[0] !== "#") {
      await storeInMicroPython(wire, source, signal);
      return true;
    }
    await wire.write(Buffer.from("\x15"));
    if (mayBeCPython) await storeInCPython(wire, source, LINE_ENDINGS[connection.settings.eol], signal);
    return mayBeCPython;
  });
}

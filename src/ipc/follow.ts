import { invalidArgument } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { lineRows, localTime } from "../connection/log/entries.ts";
import { type LogQuery, readLog } from "../connection/log/log.ts";
import type { Output } from "../connection/output.ts";
import type { Mark } from "../text/carriage-return-lines.ts";
import { lineBefore } from "../text/excerpt.ts";
import { LOG_LEVELS, levelOf } from "../text/log-level.ts";
import { LineRegex } from "../text/regex.ts";
import { TextView } from "../text/text-view.ts";
import { readArguments } from "../tools/arguments.ts";
import { logTool } from "../tools/log.ts";
import type { Fields, Workspace } from "../tools/tool.ts";
import { feed } from "./feed.ts";
import type { Link } from "./link.ts";

type Query = LogQuery & { connection?: string; connections?: string[] };

const PAST_ONLY = ["before", "context", "crashes", "events"];
/** Lines longer than this are shown in pieces. */
const MAX_LINE_LENGTH = 64 * 1024;

async function filterOf({ grep, ignore_case, level }: Query): Promise<(line: string) => boolean> {
  const regex = grep === undefined ? undefined : await LineRegex.compile(grep, "grep", ignore_case);
  const levels = level && LOG_LEVELS.slice(0, LOG_LEVELS.indexOf(level) + 1);
  return (line) =>
    (!regex || regex.matching(`${line}\n`).length > 0) && (!levels || levels.some((each) => each === levelOf(line)));
}

function unfinishedLineStart({ journal, start }: Output): number {
  const { offset, bytes } = lineBefore(journal, journal.end, start);
  // Some devices end lines with a bare CR. A CR in the last byte does not count, since its LF may still come.
  return offset + bytes.subarray(0, -1).lastIndexOf(0x0d) + 1;
}

/** Runs `log`, then streams each new line that matches its filters until every connection has ended. */
export async function followLog(workspace: Workspace, args: Fields, link: Link): Promise<string> {
  const query = readArguments(logTool.input, { max_bytes: LIMITS.replyBytes, ...args }, "log") as unknown as Query;
  const pastOnly = PAST_ONLY.find((name) => args[name]);
  if (pastOnly) throw invalidArgument(`--${pastOnly} does not go with --follow.`, "Leave one of them out.");
  const names = query.connections?.length ? [...new Set(query.connections)] : [query.connection];
  const outputs = names.map((name) => workspace.connections.get(name));
  const passesFilter = await filterOf(query);

  // History ends where the unfinished line begins, so that no line is shown twice or split.
  const starts = outputs.map(unfinishedLineStart);
  const { text, truncated } = await readLog(outputs, query, link.closed, starts);
  if (truncated) link.send({ event: "-- older lines did not fit --\n" });
  if (text) link.send({ event: `${text}\n` });

  const endings = outputs.map(async (output, index) => {
    const prefix = outputs.length > 1 ? `[${output.name}] ` : "";
    let [rows, unfinished, unfinishedMarks]: [string, string, readonly Mark[]] = ["", "", []];
    const show = (more: string, marks: readonly Mark[]): void => {
      const lines = (unfinished + more).split("\n");
      const first = unfinished ? unfinishedMarks : marks;
      // An unfinished line is held back until it ends or exceeds MAX_LINE_LENGTH.
      unfinished = lines.at(-1) && unfinished.length > MAX_LINE_LENGTH ? "" : (lines.pop() ?? "");
      unfinishedMarks = first;
      const shown = lines.filter(passesFilter).map((line) => ({ text: line, marks: first }));
      for (const { text: row, wallUs } of lineRows(shown, query.timestamps ?? false))
        rows += `${query.timestamps ? `[${localTime(wallUs)}] ` : ""}${prefix}${row}\n`;
    };
    const flush = (): Promise<void> => {
      if (rows) link.send({ event: rows });
      rows = "";
      return link.drained();
    };
    const view = new TextView(output.width, { lines: show });
    const take = (from: number, to: number): Promise<void> => {
      for (const record of output.journal.records(from, to))
        if (record.kind === "received") view.push(record.bytes, record.offset, record);
      return flush();
    };
    const note = (message: string): void => link.send({ event: `-- ${message} --\n` });
    const ending = await feed(output, starts[index] ?? 0, { take, note }, link.closed);
    view.peek((rest, marks) => show(rest.endsWith("\n") ? rest : `${rest}\n`, marks));
    await flush();
    return ending;
  });
  return (await Promise.all(endings)).join(", and ");
}

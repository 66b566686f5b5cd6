import { expect, onTestFinished, test } from "vitest";
import { storedOutput } from "../../../src/connection/output.ts";
import { JournalStore } from "../../../src/journal/store.ts";
import { pageAfter, pageAround, pageBefore } from "../../../src/web/log-pages.ts";
import { LogSearch } from "../../../src/web/log-search.ts";
import { at, GIB, scratchFolder } from "../journal/support.ts";

/** A journal of texts, which arrive in pieces that ignore their lines, and of events. */
function recorded(parts) {
  const writer = new JournalStore(scratchFolder(), GIB).openWriter("board");
  onTestFinished(() => writer.close());
  for (const part of parts) {
    if (typeof part !== "string") writer.appendEvent(...part, at(writer.end));
    const bytes = Buffer.from(typeof part === "string" ? part : "");
    for (let from = 0; from < bytes.length; from += 1021)
      writer.appendReceived(bytes.subarray(from, from + 1021), at(writer.end));
  }
  writer.flush();
  return storedOutput(writer);
}

const textsOf = ({ rows }) => rows.map((row) => row.text ?? `<${row.event}>`);
const lines = Array.from({ length: 1500 }, (_, index) =>
  index % 7 === 3 ? "" : `é ${index} ${"-".repeat(index % 150)}.`,
);

function readAll(source) {
  const [forwards, backwards] = [[], []];
  for (let page = { to: 0 }; page.to < source.journal.end; forwards.push(...textsOf(page)))
    page = pageAfter(source, page.to);
  for (let page = { from: source.journal.end }; page.from > source.journal.start; backwards.unshift(...textsOf(page)))
    page = pageBefore(source, page.from);
  expect(backwards.join("")).toBe(forwards.join(""));
  return { forwards, backwards };
}

async function searched(source, text) {
  const search = await LogSearch.compile(source, { text, regex: false, matchCase: true });
  await search.run(new AbortController().signal, () => {});
  return Array.from({ length: search.matches }, (_, number) => {
    const { rows, target } = search.pageOfMatch(source, number);
    return rows[target].text;
  });
}

test.each([
  ["LF", "\n", lines],
  ["CRLF, in colour", "\x1b[m\r\n\x1b[32m", lines],
  ["CR alone", "\r", lines.filter(Boolean)],
])("pages join without a lost or repeated line, and each match is found: %s", async (_, ending, printed) => {
  const source = recorded([printed.map((line) => line + ending).join("")]);
  expect(readAll(source)).toEqual({ forwards: printed, backwards: printed });
  expect(await searched(source, "77 ")).toEqual(printed.filter((line) => line.includes("77 ")).reverse());
});

test("a line of any length is shown whole, in pieces, and its match is on the page", async () => {
  const long = `${"x".repeat(150_000)}needle${"y".repeat(150_000)}`;
  const source = recorded([`first\n${long}\nlast\n`]);
  expect(readAll(source).forwards.join("")).toBe(`first${long}last`);
  expect(await searched(source, "needle")).toEqual([expect.stringContaining("needle")]);
});

test("a reset ends an unfinished line, and events are shown once, in their places", () => {
  const source = recorded([
    ["open", { port: "p" }],
    "one\ncut",
    ["boot", { cause: "reset", from: 7 }],
    "two\n",
    ["close", {}],
  ]);
  const rows = ["<open>", "one", "cut", "<boot>", "two", "<close>"];
  expect(readAll(source)).toEqual({ forwards: rows, backwards: rows });
  const targets = [0, 5, 7, 11, 1e9].map((offset) => rows[pageAround(source, offset).target]);
  expect(targets).toEqual(["one", "cut", "two", undefined, undefined]);
});

test("a search that is cancelled reads no further", async () => {
  const source = recorded(["match\n".repeat(100_000)]);
  const search = await LogSearch.compile(source, { text: "match", regex: false, matchCase: true });
  const stop = new AbortController();
  await expect(search.run(stop.signal, () => stop.abort())).rejects.toThrow("aborted");
  expect(search.matches).toBeLessThan(10_000);
});

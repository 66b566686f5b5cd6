import * as z from "zod";
import { invalidArgument, reportOf } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { TimeSlicer } from "../base/time-slices.ts";
import { storedOutput } from "../connection/output.ts";
import type { TextSource } from "../text/excerpt.ts";
import type { Journals } from "./journals.ts";
import { rewind } from "./line-starts.ts";
import type { LogInput, LogMessage, LogPage, LogPlace, LogQuery } from "./log-messages.ts";
import { held, pageAfter, pageAround, pageBefore } from "./log-pages.ts";
import { LogSearch } from "./log-search.ts";
import type { PageSocket } from "./page-socket.ts";

const COUNT = z.int().nonnegative();
const PLACE = z.union([
  z.strictObject({ before: COUNT }),
  z.strictObject({ after: COUNT }),
  z.strictObject({ around: COUNT, linesUp: COUNT.optional() }),
  z.strictObject({ match: COUNT }),
]);
const QUERY = z.strictObject({ text: z.string(), regex: z.boolean(), matchCase: z.boolean() });
const INPUT: z.ZodType<LogInput> = z.union([
  z.strictObject({ list: z.literal(true) }),
  z.strictObject({ id: COUNT, name: z.string(), find: QUERY }),
  z.strictObject({ id: COUNT, name: z.string(), place: PLACE }),
]);

function pageAt(source: TextSource, place: LogPlace, search: LogSearch | undefined): LogPage {
  if ("before" in place) return pageBefore(source, place.before);
  if ("after" in place) return pageAfter(source, place.after);
  if ("around" in place) {
    const { around, linesUp } = place;
    return pageAround(source, linesUp ? rewind(source.journal, held(source, around), linesUp) : around);
  }
  if (!search) throw invalidArgument("No search is under way.", "Search again.");
  return search.pageOfMatch(source, place.match);
}

/** Answers a page's requests for recorded output. They only read, so a page that only watches may make them too. */
export function serveLog(journals: Journals, page: PageSocket<LogMessage>): void {
  let current: { name: string; stop: AbortController; search?: LogSearch } | undefined;
  page.closed.addEventListener("abort", () => current?.stop.abort());

  function refuse(id: number, error: unknown): Promise<void> {
    const { message, hint } = reportOf(error);
    return page.send({ id, problem: `${message.replace(/\.?$/, ".")} ${hint}` });
  }

  async function find(id: number, name: string, query: LogQuery): Promise<void> {
    current?.stop.abort();
    const own: typeof current = { name, stop: new AbortController() };
    current = own;
    try {
      if (!query.text) return;
      if (query.text.length > LIMITS.patternLength)
        throw invalidArgument(`A search has at most ${LIMITS.patternLength} characters.`, "Shorten it.");
      const search = await LogSearch.compile(storedOutput(journals.require(name)), query);
      own.search = search;
      await search.run(own.stop.signal, (searched) => void page.send({ id, matches: search.matches, searched }));
    } catch (error) {
      own.search = undefined;
      if (!own.stop.signal.aborted) await refuse(id, error);
    }
  }

  function read(id: number, name: string, place: LogPlace): Promise<void> {
    try {
      const search = current?.name === name ? current.search : undefined;
      const found = pageAt(storedOutput(journals.require(name)), place, search);
      search?.highlight(found);
      return page.send({ id, page: found });
    } catch (error) {
      return refuse(id, error);
    }
  }

  page.receive(INPUT, async (input) => {
    if ("list" in input) await page.send({ journals: await journals.list(new TimeSlicer(page.closed)) });
    else if ("place" in input) await read(input.id, input.name, input.place);
    // Do not wait for a search: the page reads its matches, or cancels it, while it runs.
    else void find(input.id, input.name, input.find);
  });
}

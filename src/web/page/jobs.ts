import type { Finding, JobOutcome, JobView } from "../../ipc/work-views.ts";
import type { Server } from "./connection-list.ts";
import { arrange, element, requireElement, setText } from "./dom.ts";
import { clockTime, minutesAndSeconds, shortenPaths } from "./format.ts";

/** Makes the paths in a text relative to the project. */
type Shorten = (text: string) => string;

const duration = (ms: number): string =>
  ms < 59_500 ? `${(ms / 1000).toFixed(ms < 950 ? 1 : 0)} s` : minutesAndSeconds(ms);

function findingItem({ tone, name, file, line, text = "" }: Finding, shorten: Shorten): HTMLElement {
  const place = file && `${shorten(file)}${line ? `:${line}` : ""}`;
  const heading = element("code", "", element("strong", "", name ?? ""), " ", element("span", "muted", place ?? ""));
  return element("li", tone, heading, " ", element("code", place ? "message" : "", shorten(text)));
}

function detailsOf(outcome: JobOutcome, shorten: Shorten): HTMLElement[] {
  const { findings = [], findingsOmitted, output, hint, logPath } = outcome;
  const notes = [findingsOmitted && `${findingsOmitted} more are not shown.`, hint, logPath && `Log: ${logPath}`];
  return [
    ...(findings.length > 0 ? [element("ul", "", ...findings.map((each) => findingItem(each, shorten)))] : []),
    ...(output?.trim() ? [element("pre", "", element("code", "", shorten(output.trim())))] : []),
    ...notes.flatMap((note) => (note ? element("p", "muted", shorten(note)) : [])),
  ];
}

/** One job. Its elements stay as it progresses, so that a selection, the focus and an open detail are kept. */
class JobRow {
  readonly item = element("li");
  private readonly subject = element("span", "subject");
  private readonly time = element("time", "muted");
  private readonly status = element("span", "status");
  private readonly bar = element("progress");
  private readonly heading: HTMLElement[];
  private details: HTMLDetailsElement | undefined;
  private ended = false;
  private prominent = false;

  constructor({ kind }: JobView) {
    this.heading = [element("strong", "", kind), this.subject, this.time, this.status];
    this.bar.ariaLabel = kind;
    this.item.append(element("div", "job", ...this.heading, this.bar));
  }

  /** The newest job shows its failure in full, until the person or a newer job closes it. */
  show({ subject, startedAt, elapsedMs, progress, outcome }: JobView, newest: boolean, shorten: Shorten): void {
    if (!this.ended) {
      this.item.className = outcome?.state ?? "running";
      setText(this.subject, subject);
      setText(this.time, `${outcome ? `${clockTime(startedAt)} · ` : ""}${duration(elapsedMs)}`);
      setText(this.status, shorten(outcome?.summary ?? progress?.message ?? "Running"));
      if (progress?.fraction === undefined) this.bar.removeAttribute("value");
      else this.bar.value = progress.fraction;
      if (outcome) this.end(detailsOf(outcome, shorten));
    }
    const prominent = newest && outcome?.state === "failed";
    if (this.details && prominent !== this.prominent) this.details.open = prominent;
    this.prominent = prominent;
  }

  private end(more: HTMLElement[]): void {
    this.ended = true;
    this.bar.remove();
    if (more.length === 0) return;
    this.details = element("details", "", element("summary", "job", ...this.heading), ...more);
    this.item.replaceChildren(this.details);
  }
}

/** The builds, flashes, tests, bisects and transfers of every server: those that run, then the newest first. */
export class Jobs {
  private rows = new Map<string, JobRow>();

  show(servers: Server[], projectDir: string): void {
    const jobs = servers
      .flatMap(({ server, overview }) => (overview?.jobs ?? []).map((job) => ({ job, key: `${server} ${job.id}` })))
      .sort(({ job: a }, { job: b }) => Number(!b.outcome) - Number(!a.outcome) || b.startedAt - a.startedAt);
    const rows = jobs.map(({ job, key }, index) => {
      const row = this.rows.get(key) ?? new JobRow(job);
      row.show(job, index === 0, (text) => shortenPaths(text, projectDir));
      return [key, row] as const;
    });
    this.rows = new Map(rows);
    arrange(
      requireElement("#jobs"),
      rows.map(([, { item }]) => item),
    );
  }
}

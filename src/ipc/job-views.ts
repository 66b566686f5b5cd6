// Puts the results of builds, flashes, tests, bisects and transfers into a person's words.
import { basename } from "node:path";
import { reportOf } from "../base/errors.ts";
import { clipped, type TestResult } from "../testing/result.ts";
import { counted } from "../text/counted.ts";
import type { FlashResult } from "../tools/flash.ts";
import type { RecentJob } from "../tools/recent-jobs.ts";
import type { Fields, Reply } from "../tools/tool.ts";
import type { TransferReport } from "../transfer/over-connection.ts";
import type { Finding, JobOutcome, JobView } from "./work-views.ts";

const FINDINGS_SHOWN = 12;
const OUTPUT_CHARACTERS = 1500;
const OUTPUT_LINES = 12;
const HASH_DIGITS = 7;
/** A hint that points at a field of the result means nothing on the page. */
const RESULT_FIELD = /`(?:tail|log_path|events|suspects)`/;

/** What the results of `build`, `flash` and `test` have in common. */
type Built = Partial<Omit<FlashResult, "backtrace">>;

const sentences = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" ");

function diagnosticsOf({ diagnostics = [], diagnostics_omitted }: Built): Partial<JobOutcome> {
  const findings = diagnostics.map(
    ({ severity, file, line, message }): Finding => ({
      tone: severity === "error" ? "bad" : "wait",
      file,
      line,
      text: message,
    }),
  );
  return { findings, findingsOmitted: diagnostics_omitted };
}

function buildOutcome(result: Built): JobOutcome {
  const { ok, diagnostics = [], sizes = [], tail, hint, log_path: logPath } = result;
  const errors = diagnostics.filter(({ severity }) => severity === "error").length;
  if (!ok) {
    const summary = `The build failed${errors > 0 ? ` with ${counted(errors, "error")}` : ""}.`;
    return { state: "failed", summary, ...diagnosticsOf(result), output: tail, hint, logPath };
  }
  const used = sizes.map(({ region, used_bytes }) => `${region} ${used_bytes} B`).join(", ");
  const warned = diagnostics.length > 0 ? ` with ${counted(diagnostics.length, "warning")}` : "";
  return { state: "done", summary: `Built${warned}${used && `: ${used}`}.`, ...diagnosticsOf(result) };
}

function flashOutcome({ fields, sighting }: Reply<Built>): JobOutcome {
  const { ok, stage, cause, tail, text, hint, log_path: logPath } = fields;
  if (stage === "build") return buildOutcome(fields);
  if (ok) {
    const summary = stage === "boot" && text ? "Flashed, and it booted." : "Flashed. No boot was seen.";
    return { state: "done", summary, ...diagnosticsOf(fields), hint };
  }
  if (stage === "flash")
    return { state: "failed", summary: sentences("The flasher failed.", cause), output: tail, hint, logPath };
  const summary = sighting
    ? `Flashed, but it crashed: ${sighting.crash.reason}`
    : "Flashed, but it did not boot as expected.";
  return { state: "failed", summary, output: text, hint };
}

function testOutcome({ fields }: Reply<TestResult>): JobOutcome {
  const { ok, tests, runs, cause, failures = [], failure_groups = [], failures_omitted, first_failure, hint } = fields;
  const counts = Object.entries(tests ?? {}).flatMap(([status, count]) => (count > 0 ? `${count} ${status}` : []));
  const summary = sentences(
    counts.length > 0 && `${counts.join(", ")}.`,
    runs && runs.total > 1 && `${runs.failed} of ${runs.total} runs failed.`,
    cause,
  );
  const findings: Finding[] =
    failures.length > 0
      ? failures.map(({ name, file, line, message }) => ({ tone: "bad", name, file, line, text: message }))
      : failure_groups.map(({ reason, count }) => ({ tone: "bad", name: counted(count, "run"), text: reason }));
  return {
    state: ok ? "done" : "failed",
    summary: summary || (ok ? "It booted." : "It failed."),
    findings,
    findingsOmitted: failures_omitted,
    output: failures.length > 0 ? undefined : first_failure?.text,
    hint,
  };
}

function bisectOutcome({ fields }: Reply<TestResult>): JobOutcome {
  const { first_bad, suspects = [], suspects_omitted = 0, confidence = 0, tried = [], cause, restored, hint } = fields;
  const short = (commit: string): string => commit.slice(0, HASH_DIGITS);
  const sure = `${Math.floor(confidence * 100)}% sure`;
  const summary = sentences(
    first_bad && `The first bad commit is ${short(first_bad.commit)}, “${first_bad.subject}” (${sure}).`,
    suspects.length > 0 && `The first bad commit is one of ${suspects.length + suspects_omitted}.`,
    cause,
    restored === false && "The board does not have the working tree's firmware back.",
  );
  const findings = [
    ...suspects.map(({ commit, subject }): Finding => ({ tone: "wait", name: short(commit), text: subject })),
    ...tried.map(
      ({ commit, runs = 0, failed, skipped }): Finding => ({
        tone: skipped ? "plain" : failed ? "bad" : "good",
        name: short(commit),
        text: skipped ? `skipped: ${skipped}` : `${failed} of ${counted(runs, "run")} failed`,
      }),
    ),
  ];
  return { state: first_bad ? "done" : "failed", summary: summary || "No commit was found.", findings, hint };
}

function transferOutcome({ fields }: Reply<TransferReport>): JobOutcome {
  const { bytes, method, retries, verified } = fields;
  const facts = [
    `${counted(bytes, "byte")} by ${method}`,
    verified && "verified",
    retries > 0 && `${retries} sent again`,
  ];
  return { state: "done", summary: `${facts.filter(Boolean).join(", ")}.` };
}

function resultOutcome(kind: string, reply: Reply): JobOutcome {
  const built: Built = reply.fields;
  if (kind === "transfer") return transferOutcome(reply as Reply<TransferReport>);
  if (kind === "build") return buildOutcome(built);
  if (kind === "clean" || kind === "set target")
    return built.ok ? { state: "done", summary: "Done." } : { ...buildOutcome(built), summary: "It failed." };
  // A test that got no firmware onto the board reports as `flash` does.
  if (kind === "flash" || built.stage === "build" || built.stage === "flash") return flashOutcome(reply);
  return (kind === "bisect" ? bisectOutcome : testOutcome)(reply as Reply<TestResult>);
}

function outcomeOf(kind: string, end: NonNullable<RecentJob<Reply>["end"]>): JobOutcome {
  if ("error" in end) {
    const { message, hint } = reportOf(end.error);
    return end.cancelled ? { state: "cancelled", summary: "Cancelled." } : { state: "failed", summary: message, hint };
  }
  const { findings = [], findingsOmitted = 0, output, hint, ...outcome } = resultOutcome(kind, end.reply);
  const shown = findings.slice(0, FINDINGS_SHOWN);
  const cancelled = (end.reply.fields as TestResult).state === "cancelled";
  return {
    ...outcome,
    ...(cancelled && { state: "cancelled" }),
    findings: shown.map((finding) => ({ ...finding, text: finding.text && clipped(finding.text) })),
    findingsOmitted: findingsOmitted + findings.length - shown.length,
    output: output?.slice(-OUTPUT_CHARACTERS).trimEnd().split("\n").slice(-OUTPUT_LINES).join("\n"),
    hint: hint && !RESULT_FIELD.test(hint) ? hint : undefined,
  };
}

function kindOf(tool: string, { good, compile, clean }: Fields): string {
  if (compile === false) return clean ? "clean" : "set target";
  return good === undefined ? tool : "bisect";
}

export function jobView({ id, tool, args, startedAt, progress, end }: RecentJob<Reply>): JobView {
  const kind = kindOf(tool, args);
  const { connection, port, project, target, suite, direction, path } = args;
  const about = (end && "reply" in end && end.reply.about?.name) || (connection ?? port);
  const parts = [about, project && basename(String(project)), target, suite, path && `${direction} ${path}`];
  const subject = parts.filter(Boolean).join(" · ");
  const view = { id, kind, subject, startedAt, elapsedMs: (end?.at ?? Date.now()) - startedAt };
  return end ? { ...view, outcome: outcomeOf(kind, end) } : { ...view, progress };
}

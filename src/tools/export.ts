import { extname } from "node:path";
import { Readable } from "node:stream";
import { invalidArgument } from "../base/errors.ts";
import { EXPORT_FORMATS, exported } from "../connection/export.ts";
import { spanOf } from "../connection/moments.ts";
import { type Capture, CaptureFolder } from "../journal/capture-folder.ts";
import type { ExportedSteps } from "../steps/record/export-steps.ts";
import { choice, required, text } from "./arguments.ts";
import { connection } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

/** A steps file has the summary's fields. The other formats have `from` and `next`. */
export interface ExportResult extends Capture, Partial<StepsSummary> {
  /** The format that was written. */
  format: Format;
  /** The first offset that it covers. Absent for steps. */
  from?: number;
  /** The offset after it. Give it as `since` to continue in another file. */
  next?: number;
  /** Bytes asked for that retention had removed. */
  lost?: number;
}

type StepsSummary = ExportedSteps["summary"];

const ENDINGS = { ...EXPORT_FORMATS, steps: { extensions: [".toml"] } };
type Format = keyof typeof ENDINGS;
const FORMATS = Object.keys(ENDINGS) as Format[];

function formatOf(file: string): Format {
  const format = FORMATS.find((name) => ENDINGS[name].extensions.some((known) => known === extname(file)));
  if (format) return format;
  throw invalidArgument(
    `The ending of ${JSON.stringify(file)} names no format.`,
    "End it in .jsonl (times, sent bytes and events), .txt (clean text), .bin (raw bytes) or .toml (steps to replay).",
  );
}

/**
 * The file appears whole or not at all, and only you can read it. No capture is ever deleted: an export past a quota is
 * refused. Quotas count every regular file directly in the folder, which other servers and serial-mcp may share.
 * Working files named `.serial-mcp-*` that a killed server left are not counted, and are yours to delete.
 */
export const exportTool = defineTool({
  name: "export",
  description: "Save recorded output in .benchwire/captures, or your calls as a replayable test.",
  effect: "bench",
  input: {
    connection,
    file: required(
      text("No folder. Must end in .txt, .bin, .jsonl (with times, sent bytes and events), .toml (steps)"),
    ),
    /** If given, it must agree with the file's ending. */
    format: choice(FORMATS),
    since: text("As for log"),
    /** Save only what came before this. */
    before: text(),
  },
  async run(args, { workspace, signal }): Promise<Reply<ExportResult>> {
    const output = workspace.connections.output(args.connection);
    const format = args.format ?? formatOf(args.file);
    const span = spanOf(output.journal, args);
    const [from, next] = [Math.max(span.since.offset, output.journal.start), span.before.offset];
    const { extensions } = ENDINGS[format];
    const captures = workspace.captures ?? CaptureFolder.inProject(workspace.projectDir, workspace.captureQuotas);
    if (format === "steps") {
      const { exportSteps } = await import("../steps/record/export-steps.ts");
      const options = { latest: args.since === undefined, projectDir: workspace.projectDir, signal };
      const { content, summary } = await exportSteps(output, span, options);
      const capture = await captures.write(args.file, extensions, Readable.from([content]));
      return { fields: { ...capture, format, ...summary }, about: output };
    }
    const capture = await captures.write(args.file, extensions, exported(output, span, format, signal));
    const lost = Math.min(output.journal.start, next) - span.since.offset;
    return { fields: { ...capture, format, from, next, lost: lost > 0 ? lost : undefined }, about: output };
  },
});

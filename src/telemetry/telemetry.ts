import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { fileNameOf } from "../base/paths.ts";
import { TimeSlicer } from "../base/time-slices.ts";
import type { Output } from "../connection/output.ts";
import { analyse } from "./analyse.ts";
import { chartSvg, pngOf } from "./chart.ts";
import { querySamples, type TelemetryQuery } from "./query.ts";
import { type FullSummary, jsonBytes, type TelemetrySummary, trimToSize } from "./summary.ts";

export interface Telemetry {
  /** Returns the summary, trimmed so that it fits the size limit together with the fields in `beside`. */
  reply(beside: object): TelemetrySummary;
  png?: Buffer;
}

const REPLY_BYTES = 3950;

/** Saves the chart as a file, for the command line and for clients that show no images. */
async function save(png: Buffer, folder: string, name: string, summary: FullSummary): Promise<void> {
  const path = join(folder, fileNameOf(name, ".png"));
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(path, png, { mode: 0o600 });
    summary.head = { ...summary.head, plot_path: path };
  } catch (error) {
    summary.notes.push(`The chart could not be saved as a file: ${messageOf(error)}`);
  }
}

/** Sums up the samples in a journal. With `chartFolder` it also draws them, and keeps the chart there. */
export async function readTelemetry(
  output: Output,
  query: TelemetryQuery,
  chartFolder: string | undefined,
  signal: AbortSignal,
): Promise<Telemetry> {
  const slicer = new TimeSlicer(signal);
  const analysis = await analyse(await querySamples(output, query, slicer), slicer);
  const { summary } = analysis;
  const svg = chartFolder && chartSvg(analysis);
  const png = svg ? await pngOf(svg, signal) : undefined;
  if (png && chartFolder) await save(png, chartFolder, output.name, summary);
  return { reply: (beside) => trimToSize(summary, REPLY_BYTES - jsonBytes(beside)), png };
}

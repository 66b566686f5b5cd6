import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Breather } from "../base/breather.ts";
import { messageOf } from "../base/errors.ts";
import type { Output } from "../connection/output.ts";
import { analyse } from "./analyse.ts";
import { chartSvg, pngOf } from "./chart.ts";
import { type Findings, fitted, jsonBytes, type TelemetrySummary } from "./fit.ts";
import { record, type TelemetryQuery } from "./record.ts";

export interface Telemetry {
  /** The reply, cut so that it stays under the limit together with `beside`. */
  reply(beside: object): TelemetrySummary;
  png?: Buffer;
}

const REPLY_BYTES = 3950;

/** For a shell, and for clients that show no images. */
async function save(png: Buffer, folder: string, name: string, findings: Findings): Promise<void> {
  const path = join(folder, `${name}.png`);
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(path, png, { mode: 0o600 });
    findings.head = { ...findings.head, plot_path: path };
  } catch (error) {
    findings.notes.push(`The chart could not be saved as a file: ${messageOf(error)}`);
  }
}

/** Sums up the samples in a journal. With `chartFolder` it also draws them, and keeps the chart there. */
export async function readTelemetry(
  output: Output,
  query: TelemetryQuery,
  chartFolder: string | undefined,
  signal: AbortSignal,
): Promise<Telemetry> {
  const breather = new Breather(signal);
  const analysis = await analyse(await record(output, query, breather), breather);
  const { findings } = analysis;
  const svg = chartFolder && chartSvg(analysis);
  const png = svg ? await pngOf(svg, signal) : undefined;
  if (png && chartFolder) await save(png, chartFolder, output.name, findings);
  return { reply: (beside) => fitted(findings, REPLY_BYTES - jsonBytes(beside)), png };
}

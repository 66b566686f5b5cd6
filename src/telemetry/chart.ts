import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Analysis } from "./analyse.ts";
import type { Field } from "./field-report.ts";
import { at, extent, indexAt, mean, rounded } from "./numbers.ts";
import type { Trace } from "./series.ts";

const [WIDTH, LEFT, RIGHT, TITLE, AXIS] = [960, 84, 24, 30, 46];
const PLOT_WIDTH = WIDTH - LEFT - RIGHT;
const MAX_PANELS = 5;
const [LINE, BAND, SETPOINT, OUTLIER, GRID] = ["#0060b0", "#9cc3e6", "#d56a00", "#cc0000", "#e2e2e2"];
const OUTLIERS_MARKED = 100;
const DENSE_SAMPLES = 8 * PLOT_WIDTH;

type Scale = (value: number) => number;
type Envelope = Pick<Trace, "lows" | "highs">;

function label(x: number, y: number, text: string, attributes = ""): string {
  const escaped = text.replace(/\p{C}/gu, "?").replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  return `<text x="${x}" y="${y}" ${attributes}>${escaped}</text>`;
}

/** Returns about `count` round numbers from `low` to `high`, for an axis. */
function ticks(low: number, high: number, count: number): number[] {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: count + 1 }, (_, index) => rounded((first + index) * step, 12)).filter(
    (tick) => tick <= high,
  );
}

/** Returns each point's minimum and maximum. Outliers are left out, since they would flatten the curve. */
function envelopeOf({ trace, signal, outliers }: Field): Envelope {
  if (trace.stride === 1) return { lows: signal.values, highs: signal.values };
  const [lows, highs] = [trace.lows.slice(), trace.highs.slice()];
  for (const { time, value } of outliers) {
    // A device's clock may give several points one time.
    for (let index = indexAt(trace.times, time); trace.times[index] === time; index++) {
      for (const side of [lows, highs]) if (side[index] === value) side[index] = at(signal.values, index);
    }
  }
  return { lows, highs };
}

/**
 * Builds a field's SVG paths. Each pixel column shows its minimum and maximum, so that no peak is lost. For dense data
 * these form a pale band, and the line follows the mean. A gap breaks the line. `stepped` draws a staircase.
 */
function curvePaths(
  { series, signal, gaps }: Field,
  { lows, highs }: Envelope,
  x: Scale,
  y: Scale,
  stepped: boolean,
): { line: string; band: string } {
  const breaks = new Set(stepped || gaps.length > PLOT_WIDTH ? [] : gaps.map(({ index }) => index));
  const { times, values } = signal;
  const dense = !stepped && series.count > DENSE_SAMPLES;
  const height = (value: number): string => y(value).toFixed(1);
  let [line, band] = ["", ""];
  for (let start = 0, end = 1; start < times.length; start = end++) {
    const column = Math.floor(x(at(times, start)));
    while (end < times.length && x(at(times, end)) < column + 1 && !breaks.has(end)) end++;
    const move = start === 0 || breaks.has(start) ? "M" : stepped ? "H" : "L";
    const low = height(extent(lows.subarray(start, end)).low);
    const high = height(extent(highs.subarray(start, end)).high);
    const first = height(dense ? mean(values.subarray(start, end)) : at(values, start));
    line += `${move}${x(at(times, start)).toFixed(1)}${move === "H" ? "V" : " "}${first}`;
    if (dense) band += `M${column + 0.5} ${low}V${high}`;
    else if (low !== high || move === "M") line += `V${low}V${high}V${height(at(values, end - 1))}`;
  }
  return { line: stepped ? `${line}H${WIDTH - RIGHT}` : line, band };
}

function panel(
  field: Field,
  setpoint: Field | undefined,
  top: number,
  height: number,
  x: Scale,
  times: number[],
): string {
  const [own, wanted] = [envelopeOf(field), setpoint && envelopeOf(setpoint)];
  const least = Math.min(extent(own.lows).low, extent((wanted ?? own).lows).low);
  const most = Math.max(extent(own.highs).high, extent((wanted ?? own).highs).high);
  const margin = (most - least) * 0.08 || Math.abs(most) * 0.05 || 1;
  const [low, high] = [least - margin, most + margin];
  const y: Scale = (value) => top + height * Math.min(1, Math.max(0, (high - value) / (high - low)));
  const { outliers, series } = field;
  const { line, band } = curvePaths(field, own, x, y, false);
  const legend = [
    [band ? `${series.name} (mean and range)` : series.name, LINE],
    setpoint && [`- - ${setpoint.series.name}`, SETPOINT],
    outliers.length > 0 && [`● outliers: ${outliers.length}`, OUTLIER],
  ];
  let legendX = LEFT;
  return [
    ...times.map((time) => `<path d="M${x(time)} ${top}v${height}" stroke="${GRID}"/>`),
    ...ticks(low, high, Math.round(height / 32)).map(
      (tick) =>
        `<path d="M${LEFT} ${y(tick)}h${PLOT_WIDTH}" stroke="${GRID}"/>${label(LEFT - 7, y(tick) + 4, String(tick), 'text-anchor="end"')}`,
    ),
    `<rect x="${LEFT}" y="${top}" width="${PLOT_WIDTH}" height="${height}" fill="none" stroke="#777"/>`,
    band && `<path d="${band}" stroke="${BAND}" stroke-linecap="square"/>`,
    setpoint && wanted
      ? `<path d="${curvePaths(setpoint, wanted, x, y, true).line}" fill="none" stroke="${SETPOINT}" stroke-width="1.6" stroke-dasharray="6 4"/>`
      : "",
    `<path d="${line}" fill="none" stroke="${LINE}" stroke-width="1.5" stroke-linejoin="bevel" stroke-linecap="square"/>`,
    ...outliers
      .slice(-OUTLIERS_MARKED)
      .map(({ time, value }) => `<circle cx="${x(time)}" cy="${y(value)}" r="3.5" fill="${OUTLIER}"/>`),
    ...legend.map((entry) => {
      if (!entry) return "";
      const [text = "", colour] = entry;
      const start = legendX;
      legendX += text.length * 9 + 28;
      return label(start, top - 8, text, `fill="${colour}" font-size="15"`);
    }),
  ].join("");
}

/** Draws one panel for each field, over a shared time axis. The setpoint is drawn in the measured field's panel. */
export function chartSvg({ fields, loop, duration }: Analysis): string | undefined {
  const drawable = fields.filter((field) => field.series.count > 0 && field !== loop?.setpoint);
  const varies = (field: Field): boolean => field === loop?.measured || field.series.min < field.series.max;
  const drawn = (drawable.some(varies) ? drawable.filter(varies) : drawable).slice(0, MAX_PANELS);
  if (drawn.length === 0) return undefined;
  const span = duration || 1;
  const x: Scale = (time) => LEFT + (PLOT_WIDTH * time) / span;
  const times = ticks(0, span, 12);
  let bottom = 0;
  const panels = drawn.map((field, index) => {
    const height = drawn.length === 1 ? 380 : index === 0 ? 260 : 130;
    bottom += TITLE + height;
    return panel(field, field === loop?.measured ? loop.setpoint : undefined, bottom - height, height, x, times);
  });
  const hidden = drawable
    .filter((field) => !drawn.includes(field))
    .map(({ series }) => series.name)
    .join(", ");
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${bottom + AXIS}" font-size="13" fill="#222">`,
    ...panels,
    ...times.map((time) => label(x(time), bottom + 18, String(time), 'text-anchor="middle"')),
    label(LEFT, bottom + 38, "seconds since the first sample"),
    hidden &&
      label(
        WIDTH - RIGHT,
        bottom + 38,
        `not drawn: ${hidden.length > 60 ? `${hidden.slice(0, 60)}…` : hidden}`,
        'text-anchor="end" fill="#666"',
      ),
    "</svg>",
  ].join("");
}

export async function pngOf(svg: string, signal: AbortSignal): Promise<Buffer> {
  const program = fileURLToPath(new URL("./chart-worker.js", import.meta.url));
  // --liftoff-only skips optimising the WebAssembly, which would take longer than drawing one chart.
  const drawing = promisify(execFile)(process.execPath, ["--liftoff-only", program], {
    encoding: "buffer",
    maxBuffer: Number.POSITIVE_INFINITY,
    windowsHide: true,
    signal,
  });
  // Ignore a write error: if the renderer exits early, its exit status reports why.
  drawing.child.stdin?.on("error", () => {}).end(svg);
  return (await drawing).stdout;
}

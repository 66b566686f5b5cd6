import uPlot from "uplot";
import { type ChartsInput, type ChartsMessage, MAX_CHART_SECONDS, MAX_FIELDS, type Trace } from "../chart-messages.ts";
import { arrange, darkScheme, element, requireElement, setText, styleValue } from "./dom.ts";
import { clockTime, shortNumber } from "./format.ts";
import { Series } from "./series.ts";
import { openSocket, type Socket } from "./socket.ts";

/** @limit Charts on the page, of the 64 fields that were printed last. @past The others are not drawn. */
const MAX_CHARTS = 16;
/** The pause between requests for new readings. */
const POLL_MS = 150;
const REDRAW_MS = 150;
/** Time passes on a chart also when no reading comes. */
const TICK_MS = 1000;
const HEIGHT = 92;
const TIME_LABEL_PX = 48;
const DOT_PX = 4;

const span = requireElement<HTMLSelectElement>("#span");

/** Formats an axis label. It is empty between whole seconds, and where the chart's edge would cut it. */
function timeLabel(plot: uPlot, time: number): string {
  const [left, width, x] = [
    plot.bbox.left / devicePixelRatio,
    plot.bbox.width / devicePixelRatio,
    plot.valToPos(time, "x"),
  ];
  const fits = Math.min(left + x, width - x) >= TIME_LABEL_PX / 2;
  return fits && Number.isInteger(time) ? clockTime(time * 1000) : "";
}

function ageText(seconds: number): string {
  if (seconds < 60) return `${Math.floor(seconds)} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  return `${Math.floor(seconds / 3600)} h ago`;
}

/** The points that no line shows: those alone between two gaps, and bursts that are narrower than a dot. */
function lonePoints(plot: uPlot): number[] {
  const [times, values = []] = plot.data;
  const dotSeconds = plot.posToVal(DOT_PX, "x") - plot.posToVal(0, "x");
  const lone: number[] = [];
  for (let [first, index] = [0, 0]; index <= times.length; index++) {
    if (typeof values[index] === "number") continue;
    if (index > first && (times[index - 1] ?? 0) - (times[first] ?? 0) < dotSeconds) lone.push(index - 1);
    first = index + 1;
  }
  return lone;
}

/** Pads the value range, so that a constant is drawn through the middle. */
function valueRange(_: uPlot, min: number | null, max: number | null): uPlot.Range.MinMax {
  if (min === null || max === null) return [null, null];
  const margin = (max - min || Math.abs(max) || 10) / 10;
  return [min - margin, max + margin];
}

function axes(): uPlot.Axis[] {
  const style = {
    stroke: () => styleValue("muted"),
    font: `10px ${styleValue("sans")}`,
    ticks: { show: false },
    gap: 4,
  };
  const grid = { stroke: () => styleValue("line"), width: 1 };
  const width = (_: uPlot, labels?: string[]): number =>
    10 + 6.5 * Math.max(3, ...(labels ?? []).map(({ length }) => length));
  return [
    {
      ...style,
      size: 18,
      space: 70,
      grid: { show: false },
      values: (plot, times) => times.map((time) => timeLabel(plot, time)),
    },
    { ...style, size: width, space: 16, grid, values: (_, values) => values.map(shortNumber) },
  ];
}

/** The chart of one field, with its own scale. */
class Chart {
  readonly name: string;
  readonly figure: HTMLElement;
  readonly series = new Series();
  private readonly unit: string;
  private readonly value = element("output");
  private readonly age = element("small");
  private plot: uPlot | undefined;

  constructor({ name, unit = "" }: Trace) {
    this.name = name;
    this.unit = unit;
    this.value.ariaLive = "off";
    this.figure = element("figure", "", element("figcaption", "", element("span", "", name), this.age, this.value));
  }

  draw(min: number, now: number, breaks: number[]): void {
    const { figure, series } = this;
    const width = figure.clientWidth;
    this.plot ??= new uPlot(this.options(width), [[], []], figure);
    const { plot } = this;
    const isEmpty = series.latest < min;
    plot.batch(() => {
      if (plot.width !== width) plot.setSize({ width, height: HEIGHT });
      plot.setData(isEmpty ? [[], []] : series.since(min, breaks), false);
      plot.setScale("x", { min, max: now });
    });
    const isSilent = series.isSilent(now);
    figure.classList.toggle("silent", isSilent);
    plot.over.dataset.note = isEmpty ? `No reading since ${clockTime(series.latest * 1000)}` : "";
    setText(this.age, isSilent ? ageText(now - series.latest) : "");
    this.showValue(plot);
  }

  remove(): void {
    this.plot?.destroy();
    this.figure.remove();
  }

  /** Shows the value under the pointer, or else the newest. */
  private showValue({ cursor, data }: uPlot): void {
    const isPointedAt = typeof cursor.idx === "number";
    const value = typeof cursor.idx === "number" ? data[1]?.[cursor.idx] : this.series.newest;
    this.age.hidden = isPointedAt;
    setText(this.value, `${shortNumber(value)} ${this.unit}`.trim());
  }

  private options(width: number): uPlot.Options {
    return {
      width,
      height: HEIGHT,
      padding: [6, DOT_PX, 0, 0],
      scales: { y: { range: valueRange } },
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, sync: { key: "time" } },
      axes: axes(),
      series: [
        {},
        {
          stroke: () => styleValue("accent"),
          fill: () => `${styleValue("accent")}18`,
          fillTo: ({ scales }) => scales.y?.min ?? 0,
          width: 1.5,
          points: { show: false, filter: lonePoints, size: DOT_PX, fill: () => styleValue("accent") },
        },
      ],
      hooks: { setCursor: [(plot) => this.showValue(plot)] },
    };
  }
}

/** The charts of one connection. They come from its journal, so they are the same whenever the page is opened. */
export class Charts {
  private readonly charts = new Map<string, Chart>();
  private readonly socket: Socket<ChartsInput>;
  private readonly resizes = new ResizeObserver(() => this.drawSoon());
  private readonly ticker = window.setInterval(() => this.drawSoon(), TICK_MS);
  private breaks: number[] = [];
  /** How far the bench's clock is ahead of the browser's, in seconds. */
  private skew = 0;
  private isLoading = false;
  private drawTimer: number | undefined;
  private pollTimer: number | undefined;
  private readonly drawSoon = (): void => {
    this.drawTimer ??= window.setTimeout(() => this.draw(), REDRAW_MS);
  };

  constructor(name: string) {
    span.onchange = darkScheme.onchange = this.drawSoon;
    this.resizes.observe(requireElement("#charts"));
    this.socket = openSocket<ChartsMessage, ChartsInput>(
      `charts?${new URLSearchParams({ name })}`,
      (message) => this.take(message),
      () => {
        this.isLoading = false;
      },
    );
    this.poll();
  }

  dispose(): void {
    for (const timer of [this.drawTimer, this.pollTimer, this.ticker]) clearTimeout(timer);
    this.socket.close();
    this.resizes.disconnect();
    this.drop([...this.charts.values()]);
  }

  private poll(): void {
    this.socket.send({ seconds: Number(span.value) });
  }

  private take({ now, restart, newer, older, breaks, more }: ChartsMessage): void {
    this.skew = now - Date.now() / 1000;
    this.isLoading = more;
    if (restart) this.drop([...this.charts.values()]);
    for (const trace of newer) this.chartOf(trace).series.append(trace);
    for (const trace of older) this.chartOf(trace).series.prepend(trace);
    this.drop([...this.charts.values()].sort((a, b) => b.series.latest - a.series.latest).slice(MAX_FIELDS));
    const all = new Set([...this.breaks, ...breaks]);
    this.breaks = [...all].filter((time) => time >= now - MAX_CHART_SECONDS).sort((a, b) => a - b);
    if (newer.length + older.length > 0) this.drawSoon();
    if (more) this.poll();
    else this.pollTimer = window.setTimeout(() => this.poll(), POLL_MS);
  }

  private chartOf(trace: Trace): Chart {
    const chart = this.charts.get(trace.name) ?? new Chart(trace);
    this.charts.set(trace.name, chart);
    return chart;
  }

  private drop(charts: Chart[]): void {
    for (const chart of charts) {
      chart.remove();
      this.charts.delete(chart.name);
    }
  }

  private draw(): void {
    this.drawTimer = undefined;
    if (requireElement("#charts").clientWidth === 0) return;
    const now = Date.now() / 1000 + this.skew;
    const drawable = [...this.charts.values()].filter(({ series }) => series.drawable);
    const latest = Math.max(...drawable.map(({ series }) => series.latest));
    // A field that has fallen silent keeps its chart until it is far behind the others, or its place is needed.
    const all = drawable.filter(({ series }) => series.latest >= latest - MAX_CHART_SECONDS);
    const from = Math.max(now - Number(span.value), Math.min(now - 1, ...all.map(({ series }) => series.earliest)));
    const isStale = ({ series }: Chart): number => Number(series.latest < from);
    const chosen = all.toSorted((a, b) => isStale(a) - isStale(b)).slice(0, MAX_CHARTS);
    const shown = all.filter((chart) => chosen.includes(chart));
    arrange(
      requireElement("#charts"),
      shown.map(({ figure }) => figure),
    );
    for (const chart of shown) chart.draw(from, now, this.breaks);
    const uncharted = all.length > MAX_CHARTS ? `The first ${MAX_CHARTS} of ${all.length} fields` : "";
    setText(requireElement("#uncharted"), this.isLoading && shown.length > 0 ? "Reading the journal…" : uncharted);
  }
}

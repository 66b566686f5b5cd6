import uPlot from "uplot";
import type { Trace } from "../messages.ts";
import { arrange, darkScheme, element, requireElement, setText, styleValue } from "./dom.ts";
import { clockTime, shortNumber } from "./format.ts";

const MAX_FIELDS = 64;
const MAX_CHARTS = 16;
/** Enough for ten minutes, at two points for each update. */
const MAX_POINTS = 60_000;
/** A field needs this many readings to be charted, so that a number in a boot message is not. */
const MIN_READINGS = 3;
const REDRAW_MS = 150;
const HEIGHT = 92;
const TIME_LABEL_PX = 48;

const span = requireElement<HTMLSelectElement>("#span");

/** Formats an axis label. It is empty between whole seconds, and where the chart's edge would cut it. */
function timeLabel(plot: uPlot, time: number): string {
  const fits = plot.bbox.width / devicePixelRatio - plot.valToPos(time, "x") >= TIME_LABEL_PX / 2;
  return fits && Number.isInteger(time) ? clockTime(time * 1000) : "";
}

/** Pads the value range, so that a constant is drawn through the middle. */
function valueRange(_: uPlot, min: number | null, max: number | null): uPlot.Range.MinMax {
  if (min === null || max === null) return [0, 1];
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
  readonly figure: HTMLElement;
  readonly trace: Trace;
  private readonly value = element("output");
  private plot: uPlot | undefined;

  constructor({ name, unit }: Trace) {
    this.trace = { name, unit, count: 0, newest: null, times: [], values: [] };
    this.value.ariaLive = "off";
    this.figure = element("figure", "", element("figcaption", "", element("span", "", name), this.value));
  }

  get latest(): number {
    return this.trace.times.at(-1) ?? 0;
  }

  /** False until there are enough readings, at more than one time, to draw a line. */
  get drawable(): boolean {
    return this.trace.count >= MIN_READINGS && this.trace.times[0] !== this.latest;
  }

  add(more: Trace): void {
    const { times, values } = this.trace;
    this.trace.count += more.count;
    this.trace.newest = more.newest;
    // Start over if the clock was set back.
    if ((more.times[0] ?? 0) < this.latest) times.length = values.length = 0;
    for (const time of more.times) times.push(time);
    for (const value of more.values) values.push(value);
    // Drop old points in batches, since each splice moves all the rest.
    if (times.length > MAX_POINTS * 1.1) for (const list of [times, values]) list.splice(0, list.length - MAX_POINTS);
  }

  draw(min: number, max: number): void {
    const width = this.figure.clientWidth;
    this.plot ??= new uPlot(this.options(width), [[], []], this.figure);
    const { plot, trace } = this;
    plot.batch(() => {
      if (plot.width !== width) plot.setSize({ width, height: HEIGHT });
      plot.setData([trace.times, trace.values], false);
      plot.setScale("x", { min, max });
    });
    this.showValue(plot);
  }

  remove(): void {
    this.plot?.destroy();
    this.figure.remove();
  }

  /** Shows the value under the pointer, or else the newest. */
  private showValue({ cursor }: uPlot): void {
    const { values, newest, unit = "" } = this.trace;
    const value = typeof cursor.idx === "number" ? values[cursor.idx] : newest;
    setText(this.value, `${shortNumber(value)} ${unit}`.trim());
  }

  private options(width: number): uPlot.Options {
    return {
      width,
      height: HEIGHT,
      padding: [6, 0, 0, 0],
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
          points: { show: false },
        },
      ],
      hooks: { setCursor: [(plot) => this.showValue(plot)] },
    };
  }
}

export class Charts {
  private readonly charts = new Map<string, Chart>();
  private readonly resizes = new ResizeObserver(() => this.drawSoon());
  private timer: number | undefined;
  private readonly drawSoon = (): void => {
    this.timer ??= window.setTimeout(() => this.draw(), REDRAW_MS);
  };

  constructor() {
    span.onchange = darkScheme.onchange = this.drawSoon;
    this.resizes.observe(requireElement("#charts"));
  }

  add(traces: Trace[]): void {
    for (const trace of traces) {
      const chart = this.charts.get(trace.name) ?? new Chart(trace);
      this.charts.set(trace.name, chart);
      chart.add(trace);
    }
    for (const chart of this.newestFirst().slice(MAX_FIELDS)) {
      chart.remove();
      this.charts.delete(chart.trace.name);
    }
    if (traces.length > 0) this.drawSoon();
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.resizes.disconnect();
    for (const chart of this.charts.values()) chart.remove();
  }

  private newestFirst(): Chart[] {
    return [...this.charts.values()].sort((a, b) => b.latest - a.latest);
  }

  private draw(): void {
    this.timer = undefined;
    const all = [...this.charts.values()].filter(({ drawable }) => drawable);
    const end = Math.max(...all.map(({ latest }) => latest));
    const from = Math.max(
      end - Number(span.value),
      Math.min(end - 1, ...all.map(({ trace }) => trace.times[0] ?? end)),
    );
    const current = all.filter(({ latest }) => latest >= from);
    const shown = current.slice(0, MAX_CHARTS);
    arrange(
      requireElement("#charts"),
      shown.map(({ figure }) => figure),
    );
    for (const chart of shown) chart.draw(from, end);
    setText(
      requireElement("#uncharted"),
      current.length > MAX_CHARTS ? `The first ${MAX_CHARTS} of ${current.length} fields` : "",
    );
  }
}

// What all plots share: an element that keeps a uPlot fitted and themed, its axes and its legend.

import { h } from "../ui/dom.js";
import { number, resolved } from "../ui/format.js";

const FONT = "11.5px Inter, system-ui, sans-serif";
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

export const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** `create(size)` makes its `chart` once the element has a width. */
class Plot extends HTMLElement {
  #sizes = new ResizeObserver(() => requestAnimationFrame(() => this.#fit()));
  #repaint = () => this.chart?.redraw();

  connectedCallback() {
    this.#sizes.observe(this);
    darkScheme.addEventListener("change", this.#repaint);
  }

  disconnectedCallback() {
    this.#sizes.disconnect();
    darkScheme.removeEventListener("change", this.#repaint);
    this.chart?.destroy();
    this.chart = null;
  }

  #fit() {
    const size = { width: this.clientWidth, height: this.height };
    if (!size.width) return;
    if (!this.chart) this.chart = this.create(size);
    else if (this.chart.width !== size.width) this.chart.setSize(size);
  }
}
customElements.define("netfit-plot", Plot);

/** Each of `keys` is `{label, tone, area}`. `options()` and `data()` are uPlot's. */
export function frame({ title, keys = [], height, attributes, options, data }) {
  const legend = h("div.legend", h("strong", title), keys.map(({ label, tone, area }) =>
    h("span", h(area ? "i.area" : "i", { style: { background: `var(--${tone})` } }), label)));
  const surface = h("div", { style: { height: `${height}px` } });
  const element = h("netfit-plot", { role: "figure", "aria-label": title, ...attributes }, legend, surface);
  const common = { legend: { show: false }, padding: [8, 14, 0, 0] };
  const create = (size) => new uPlot({ ...size, ...common, ...options() }, data(), surface);
  return Object.assign(element, { height, create });
}

function axis(options) {
  return {
    stroke: colour("muted"),
    font: FONT,
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
    ...options,
  };
}

const tickLabels = (_chart, ticks, _axis, _space, step) =>
  ticks.map((tick) => (Math.abs(tick) < step / 2 ? "0" : resolved(tick, step)));

const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();

/** A quiet axis leaves its label to the plot below. */
export const xAxis = ({ label, isTime, isWhole, isQuiet } = {}) =>
  axis({
    size: isTime ? 40 : 24,
    space: 80,
    ...(label && !isQuiet && { label, labelFont: FONT, labelSize: 18 }),
    ...(isWhole && { incrs: WHOLE_STEPS }),
    ...(!isTime && { values: tickLabels }),
  });

/** `labels` names the whole values of a text column. */
export function yAxis({ isLog, isTime, labels } = {}) {
  const size = (_chart, texts) => Math.max(56, ...(texts ?? []).map((text) => 7 * (text?.length ?? 0) + 10));
  if (isLog) return axis({ size, values: (_, ticks) => ticks.map((tick) => (tick ? number(tick, 2) : "")), grid: { show: false } });
  if (isTime) return axis({ size: 56, values: () => [], grid: { show: false } });
  if (!labels) return axis({ size, space: 30, values: tickLabels });
  return axis({ size, space: 18, incrs: WHOLE_STEPS, values: (_, ticks) => ticks.map((tick) => labels[tick]?.slice(0, 12) ?? "") });
}

/** uPlot's own range would flatten a small variation on a large offset. */
export function padded(min, max, share = 0.06) {
  if (min == null) return [0, 1];
  const margin = share * (max - min) || 0.1 * Math.abs(max) || 1;
  return [min - margin, max + margin];
}

// What all plots share: an element that keeps a uPlot fitted and themed, and its legend.

import { h } from "../ui/dom.js";

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

export const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** `create(size)` makes its `chart` once the element has a width. */
class Plot extends HTMLElement {
  /** @type {any} */
  chart = null;
  height = 0;
  create = (_size) => null;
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
export function frame({ title, keys, height, attributes = {}, options, data }) {
  const legend = h(
    "div.legend",
    h("strong", title),
    keys.map(({ label, tone, area }) =>
      h("span", h(area ? "i.area" : "i", { style: { background: `var(--${tone})` } }), label),
    ),
  );
  const surface = h("div", { style: { height: `${height}px` } });
  const element = h(
    "netfit-plot",
    { role: "figure", "aria-label": title, ...attributes },
    legend,
    surface,
  );
  const common = {
    legend: { show: false },
    padding: [8, ({ width }) => (width > 500 ? 30 : 16), 0, 0],
  };
  const create = (size) => new uPlot({ ...size, ...common, ...options() }, data(), surface);
  return Object.assign(element, { height, create });
}

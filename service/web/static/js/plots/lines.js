// Series against x, drawn from as few points as the screen can show.

import { h } from "../ui/dom.js";
import { number, resolved, timestamp } from "../ui/format.js";
import { colour, frame, padded, xAxis, yAxis } from "./frame.js";
import { zoomGestures } from "./zoom.js";

const STYLES = {
  line: ({ tone, width = 1.4 }) => ({ stroke: colour(tone), width, points: { size: 4, width: 0, fill: colour(tone), space: 12 } }),
  stems: ({ tone }) => ({
    fill: colour(tone), width: 0, points: { show: false }, paths: uPlot.paths.bars({ size: [0.45, 6] }),
  }),
  edge: () => ({ stroke: "transparent", width: 0, points: { show: false } }),
};

/**
 * `read(min, max, points)` gives, or promises, `[x, ...series]` for that range of x.
 * Each of `series` is `{label, tone, width, style}`. With `band`, its label, `read` adds a lower
 * and an upper edge. The element's `refresh()` reads again.
 */
export function linePlot({ title, series, band, read, zoom, x = {}, y = {}, height = 200 }) {
  const drawn = [...series, ...(band ? [{ style: "edge" }, { style: "edge" }] : [])];
  const readout = h("div.readout");
  const pointedAt = () => (element.chart.cursor.left >= 0 ? element.chart.posToVal(element.chart.cursor.left, "x") : undefined);
  const element = frame({
    title,
    height,
    keys: [...(drawn.length > 1 ? series : []), ...(band ? [{ label: band, tone: "band", area: true }] : [])],
    attributes: zoom && zoomGestures(zoom, pointedAt),
    data: () => [[], ...drawn.map(() => [])],
    options: () => ({
      series: [{}, ...drawn.map((one) => STYLES[one.style ?? "line"](one))],
      bands: band ? [{ series: [drawn.length, drawn.length - 1], fill: colour("band") }] : [],
      axes: [xAxis(x), yAxis(y)],
      scales: {
        x: { time: !!x.isTime, range: (_, min, max) => (zoom ? [zoom.min, zoom.max] : padded(min, max, 0.02)) },
        y: y.isLog ? { distr: 3 } : { range: (_, min, max) => padded(min, max) },
      },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      cursor: { y: false, points: { show: false }, drag: { x: !!zoom, setScale: false, dist: 4 }, bind: { dblclick: () => null } },
      hooks: {
        ready: [() => queueMicrotask(refresh)],
        setSelect: [zoomToSelection],
        setCursor: [(chart) => showValues(readout, chart, { series, band, x, y })],
      },
    }),
  });

  function zoomToSelection(chart) {
    const { left, width } = chart.select;
    chart.setSelect({ width: 0, height: 0 }, false);
    if (width > 0) zoom.show(chart.posToVal(left, "x"), chart.posToVal(left + width, "x"));
  }

  // One read at a time, so that a burst of zooming cannot queue up work.
  let isReading = false;
  let isStale = false;
  async function refresh() {
    isStale = true;
    if (isReading) return;
    isReading = true;
    try {
      while (isStale && element.chart) {
        isStale = false;
        const data = await read(zoom?.min ?? -Infinity, zoom?.max ?? Infinity, 2 * element.chart.width);
        element.chart?.setData(data);
        await new Promise(requestAnimationFrame);
      }
    } finally {
      isReading = false;
    }
  }

  zoom?.addEventListener("change", refresh);
  element.append(readout);
  return Object.assign(element, { refresh });
}

function showValues(readout, chart, { series, band, x, y }) {
  const { idx, left } = chart.cursor;
  if (idx == null || chart.data[0][idx] == null) return readout.replaceChildren();
  const [at, ...values] = chart.data.map((column) => column[idx]);
  const { min, max } = chart.scales.y;
  function text(value) {
    if (value == null || y.isLog) return number(value);
    return y.isTime ? timestamp(value) : (y.labels?.[value] ?? resolved(value, (max - min) / 100));
  }
  readout.textContent = [
    x.isTime ? timestamp(at) : `${x.label ?? "Row"}: ${number(at, 10)}`,
    ...series.map(({ label }, i) => `${label}: ${text(values[i])}`),
    ...(band && values.at(-1) != null ? [`${band}: ${text(values.at(-2))} to ${text(values.at(-1))}`] : []),
  ].join("\n");
  const cursor = chart.over.offsetLeft + left;
  const fitsRight = cursor + 12 + readout.offsetWidth < chart.width;
  readout.style.left = `${Math.max(0, fitsRight ? cursor + 12 : cursor - 12 - readout.offsetWidth)}px`;
}

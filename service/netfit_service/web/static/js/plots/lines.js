// Series against x, drawn from as few points as the screen can show.

import { h } from "../ui/dom.js";
import { number, resolved, timestamp } from "../ui/format.js";
import { padded, xAxis, yAxis } from "./axes.js";
import { colour, frame } from "./frame.js";
import { drawMarks } from "./marks.js";
import { extent } from "./series.js";
import { zoomGestures } from "./zoom.js";

const LINE_WIDTH = 1.4;
const STYLES = {
  line: ({ tone, width = LINE_WIDTH }) => ({
    stroke: colour(tone),
    pxAlign: 0,
    width,
    points: { size: 2 + width, width: 0, fill: colour(tone), space: 12, filter: lonePoints },
  }),
  steps: (series) => ({ ...STYLES.line(series), paths: uPlot.paths.stepped?.({ align: 1 }) }),
  stems: ({ tone }) => ({
    fill: colour(tone),
    width: 0,
    points: { show: false },
    paths: uPlot.paths.bars?.({ size: [0.45, 6] }),
  }),
  edge: () => ({ stroke: "transparent", width: 0, points: { show: false } }),
};

/** A line cannot show a measurement that has no neighbour. In reduced data, each is a pair. */
function lonePoints(chart, series, showsAll) {
  const [values, size] = [chart.data[series], chart.data.isReduced ? 2 : 1];
  const isLone = (value, i) =>
    value != null && values[i - size] == null && values[i + size] == null;
  return showsAll ? null : values.flatMap((value, i) => (isLone(value, i) ? [i] : []));
}

/**
 * `read(min, max, points)` gives, or promises, `[x, ...series]` for that range of x, with
 * `isReduced` set if they are the extremes of stretches.
 * Each of `series` is `{label, tone, width, style}`. With `band`, its label, `read` gives a lower
 * and an upper edge before them. `marks` are as `drawMarks` takes them. The element's
 * `refresh()` reads again.
 */
export function linePlot(description) {
  const { title, series, band, read, zoom, x = {}, y = {}, height = 200 } = description;
  const marks = (description.marks ?? []).filter(({ places }) => places.length);
  const drawn = [...(band ? [{ style: "edge" }, { style: "edge" }] : []), ...series];
  const readout = h("div.readout");
  let isReduced = false;
  function shareAt(clientX) {
    const { left, width } = element.chart.over.getBoundingClientRect();
    return (clientX - left) / width;
  }
  const element = frame({
    title,
    height,
    keys: [
      ...(drawn.length > 1 ? series : []),
      ...(band ? [{ label: band, tone: "band", area: true }] : []),
      ...marks.map((mark) => ({ ...mark, area: true })),
    ],
    attributes: zoom && zoomGestures(zoom, shareAt),
    data: () => [[], ...drawn.map(() => [])],
    options: () => ({
      series: [{}, ...drawn.map((one) => STYLES[one.style ?? "line"](one))],
      bands: band ? [{ series: [2, 1], fill: colour("band") }] : [],
      axes: [xAxis(x), yAxis(y, zoom?.widenAxes)],
      scales: {
        x: { time: !!x.isTime, distr: x.isLog ? 3 : 1, range: ({ data }) => xRange(data[0]) },
        y: y.isLog ? { distr: 3 } : { range: (_, min, max) => padded(min, max) },
      },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: !!zoom, setScale: false, dist: 4 },
        bind: { dblclick: () => null },
      },
      hooks: {
        ready: [() => queueMicrotask(refresh)],
        drawClear: [(chart) => drawMarks(chart, marks)],
        setSelect: [zoomToSelection],
        setCursor: [(chart) => showValues(readout, chart, isReduced, { series, band, x, y })],
      },
    }),
  });

  function xRange(xs) {
    if (zoom) return [zoom.min, zoom.max];
    if (x.isLog) return [xs[0] ?? 1, xs.at(-1) ?? 10];
    return padded(xs[0], xs.length > 1 ? xs.at(-1) : xs[0] + 1, 0.02);
  }

  function zoomToSelection(chart) {
    const { left, width } = chart.select;
    chart.setSelect({ width: 0, height: 0 }, false);
    if (width > 0) zoom.show(chart.posToVal(left, "x"), chart.posToVal(left + width, "x"));
  }

  function draw(chart, data) {
    isReduced = !!data.isReduced;
    // A line of one pixel is drawn many times faster, and a dense plot hides its width.
    drawn.forEach(({ style, width }, i) => {
      if (!style) chart.series[i + 1].width = isReduced && zoom ? 1 : (width ?? LINE_WIDTH);
    });
    chart.setData(data);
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
        const data = await read(
          zoom?.min ?? -Infinity,
          zoom?.max ?? Infinity,
          2 * element.chart.width,
        );
        if (element.chart) draw(element.chart, data);
        await new Promise(requestAnimationFrame);
      }
    } finally {
      isReading = false;
    }
  }

  zoom?.addEventListener("change", refresh);
  zoom?.addEventListener("widen", () => element.chart?.redraw(false, true));
  element.append(readout);
  return Object.assign(element, { refresh });
}

/** Where the data is reduced, a pair of points stands for a stretch of rows, and ranges are shown. */
function showValues(readout, chart, isReduced, { series, band, x, y }) {
  const { idx, left } = chart.cursor;
  if (idx == null || chart.data[0][idx] == null) return readout.replaceChildren();
  const first = isReduced ? idx - (idx % 2) : idx;
  const [at, ...columns] = chart.data.map((column) =>
    column.slice(first, first + (isReduced ? 2 : 1)),
  );
  const edges = band ? columns.splice(0, 2).flat() : [];
  const { min, max } = chart.scales.y;
  function yText(value) {
    if (y.isLog) return number(value);
    return y.isTime ? timestamp(value) : (y.labels?.[value] ?? resolved(value, (max - min) / 100));
  }
  const xText = x.isTime ? timestamp : (value) => number(value, x.isLog ? 3 : 10);
  const line = (label, values, text) =>
    `${label}: ${[...new Set(extent(values.map((value) => value ?? NaN)).map(text))].join(" to ") || "–"}`;
  readout.textContent = [
    line(x.label ?? "Row", at, xText),
    ...series.map(({ label }, i) => line(label, columns[i], yText)),
    ...(band ? [line(band, edges, yText)] : []),
  ].join("\n");
  const cursor = chart.over.offsetLeft + left;
  const fitsRight = cursor + 12 + readout.offsetWidth < chart.width;
  readout.style.left = `${Math.max(0, fitsRight ? cursor + 12 : cursor - 12 - readout.offsetWidth)}px`;
}

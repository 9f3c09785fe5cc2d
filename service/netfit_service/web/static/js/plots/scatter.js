// One column against another.

import { padded, xAxis, yAxis } from "./axes.js";
import { colour, frame } from "./frame.js";
import { extent } from "./series.js";

/** `guide` is the line of a perfect model: `diagonal` or `zero`. */
export function scatterPlot({ title, x, y, xLabel, tone, guide, height = 260 }) {
  let [across, up] = [extent(x), extent(y)];
  if (guide === "diagonal") across = up = extent([...across, ...up]);
  const [xRange, yRange] = [padded(...across, 0.03), padded(...up)];
  return frame({
    title,
    height,
    keys: [],
    data: () => [xRange, guide === "diagonal" ? xRange : [0, 0]],
    options: () => ({
      series: [{}, { stroke: colour("muted"), dash: [5, 5], points: { show: false } }],
      axes: [xAxis({ label: xLabel }), yAxis()],
      scales: { x: { time: false }, y: { range: yRange } },
      cursor: { show: false },
      hooks: { draw: [(chart) => drawPoints(chart, x, y, colour(tone)())] },
    }),
  });
}

/** Points that fall on a spot already drawn are skipped, so every outlier shows at any size. */
function drawPoints({ ctx, bbox, scales }, x, y, fillStyle) {
  const radius = (x.length > 5000 ? 1.4 : 2.2) * devicePixelRatio;
  const columns = Math.ceil(bbox.width / radius) + 1;
  const taken = new Uint8Array(columns * (Math.ceil(bbox.height / radius) + 1));
  ctx.save();
  Object.assign(ctx, { fillStyle, globalAlpha: 0.5 });
  for (let i = 0; i < x.length; i++) {
    const left = (bbox.width * (x[i] - scales.x.min)) / (scales.x.max - scales.x.min);
    const top = (bbox.height * (scales.y.max - y[i])) / (scales.y.max - scales.y.min);
    const spot = Math.floor(top / radius) * columns + Math.floor(left / radius);
    if (taken[spot] !== 0) continue; // also where a value is missing
    taken[spot] = 1;
    ctx.beginPath();
    ctx.arc(bbox.left + left, bbox.top + top, radius, 0, 2 * Math.PI);
    ctx.fill();
  }
  ctx.restore();
}

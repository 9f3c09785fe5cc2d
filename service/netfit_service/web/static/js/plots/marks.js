// Shaded stretches behind a plot's series.

import { colour } from "./frame.js";

const LEAST_WIDTH = 2;

/**
 * Each mark is `{label, tone, x, places, reach}`: ascending places in the column `x`.
 * The shade around each goes this share of the way to its nearer neighbour, by default half.
 */
export function drawMarks({ ctx, bbox, scales }, marks) {
  const { min, max } = scales.x;
  const pixel = (value) => bbox.left + (bbox.width * (value - min)) / (max - min);
  const margin = (LEAST_WIDTH * devicePixelRatio) / 2;
  ctx.save();
  for (const { tone, x, places, reach = 0.5 } of marks) {
    ctx.fillStyle = colour(tone)();
    let covered = bbox.left;
    for (const place of places) {
      const here = pixel(x[place]);
      const away = (other) => Math.abs(pixel(x[other]) - here) || Infinity;
      const half = Math.max(reach * Math.min(away(place - 1), away(place + 1)), margin);
      const left = Math.max(Math.round(here - half), covered);
      const right = Math.min(Math.round(here + half), bbox.left + bbox.width);
      if (right <= left) continue;
      ctx.fillRect(left, bbox.top, right - left, bbox.height);
      covered = right;
    }
  }
  ctx.restore();
}

export const unfamiliarMark = (x, places) => ({
  label: "Unlike the training data",
  tone: "unfamiliar",
  x,
  places,
});

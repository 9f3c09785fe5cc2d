// Axes and their ranges, as uPlot options.

import { number, resolved } from "../ui/format.js";
import { colour } from "./frame.js";

const FONT = "12px Inter, system-ui, sans-serif";
const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) =>
  [1, 2, 5].map((step) => step * 10 ** power),
).flat();
const DAY = 86400;
const DATE = "\n{YYYY}-{MM}-{DD}";

/** For each least step in seconds: the label, then its second line when the year, month or day changes. */
const TIME_LABELS = [
  [365 * DAY, "{YYYY}"],
  [28 * DAY, "{MMM}", "\n{YYYY}"],
  [DAY, "{D} {MMM}", "\n{YYYY}"],
  [60, "{HH}:{mm}", DATE, DATE, DATE],
  [1, "{HH}:{mm}:{ss}", DATE, DATE, DATE],
  [0.001, "{HH}:{mm}:{ss}.{fff}", DATE, DATE, DATE],
].map((labels) => Object.assign(Array(8).fill(null), labels, { 8: 1 }));

const numberLabels = (_chart, ticks, _axis, _space, step) =>
  ticks.map((tick) => (Math.abs(tick) < step / 2 ? "0" : resolved(tick, step)));

const logLabels = (_chart, ticks) => ticks.map((tick) => (tick ? number(tick, 2) : ""));

const axis = (options) => ({
  stroke: colour("muted"),
  font: FONT,
  grid: { stroke: colour("grid"), width: 1 },
  ticks: { show: false },
  ...options,
});

/** A quiet axis leaves its label to the plot below. */
export const xAxis = ({
  label = "",
  isTime = false,
  isWhole = false,
  isLog = false,
  isQuiet = false,
}) =>
  axis({
    size: isTime ? 44 : 24,
    space: 84,
    values: isTime ? TIME_LABELS : isLog ? logLabels : numberLabels,
    ...(label && !isQuiet && { label, labelFont: FONT, labelSize: 18 }),
    ...(isWhole && { incrs: WHOLE_STEPS }),
  });

/** `labels` names the whole values of a text column. `widen` may raise the width that it needs. */
export function yAxis(kind = {}, widen = (width) => width) {
  const { isLog, isTime, labels } = kind;
  const size = (_chart, texts) =>
    widen(Math.max(50, ...(texts ?? []).map((text) => 7.4 * (text?.length ?? 0) + 10)));
  if (isTime) return axis({ size, values: () => [], grid: { show: false } });
  if (isLog) return axis({ size, values: logLabels });
  const space = (_chart, _axis, _min, _max, height) => (height < 120 ? 17 : 32);
  if (!labels) return axis({ size, space, values: numberLabels });
  return axis({
    size,
    space,
    incrs: WHOLE_STEPS,
    values: (_, ticks) => ticks.map((tick) => labels[tick]?.slice(0, 12) ?? ""),
  });
}

/** uPlot's own range would flatten a small variation on a large offset. */
export function padded(min, max, share = 0.06) {
  if (!Number.isFinite(min)) return [0, 1];
  const margin = share * (max - min) || 0.1 * Math.abs(max) || 1;
  return [min - margin, max + margin];
}

// A job's error curve, which grows as its history arrives.

import { linePlot } from "../../plots/lines.js";
import { reader } from "../../plots/series.js";
import { fill, h } from "../../ui/dom.js";
import { waiting } from "../../ui/messages.js";
import { errorsOf, measureLabel, stageKind } from "./measure.js";

const SERIES = [
  { label: "Training", tone: "predicted", width: 2 },
  { label: "Held out", tone: "residual", width: 2 },
];

/** The element's `add(position, entry)` extends the curve. `unit` is the target's. */
export function errorCurve(isSearch, unit) {
  const element = h(
    "div",
    waiting(isSearch ? "Training the first candidates…" : "Waiting for the first step…"),
  );
  const x = [];
  const columns = SERIES.map(() => Array.of());
  const areShown = [false, false];
  const stages = new Map();
  let plot;
  function add(position, entry) {
    x[position] = entry.iteration;
    const errors = errorsOf(entry);
    for (const i of columns.keys()) columns[i][position] = errors[i] || NaN; // a log axis has no zero
    const kind = stageKind(entry);
    const isNewKind = kind && !stages.has(kind);
    if (isNewKind) stages.set(kind, []);
    stages.get(kind)?.push(position);
    if (!isNewKind && errors.every((error, i) => error === null || areShown[i]))
      return plot?.refresh();
    for (const i of columns.keys()) areShown[i] ||= errors[i] !== null;
    const shown = (items) => items.filter((_, i) => areShown[i]);
    plot = linePlot({
      title: measureLabel(entry.measure, unit),
      series: shown(SERIES),
      marks: Array.from(stages, ([look, places]) => ({ ...look, x, places })),
      read: reader(x, shown(columns)),
      x: { label: isSearch ? "Round of the search" : "Iteration", isWhole: true },
      y: { isLog: true },
      height: 260,
    });
    fill(element, plot);
  }
  return Object.assign(element, { add });
}

// A job's error curve, which grows as its history arrives.

import { reader } from "../../analysis/reduce.js";
import { linePlot } from "../../plots/lines.js";
import { fill, h } from "../../ui/dom.js";
import { waiting } from "../../ui/messages.js";

/** The element's `add(position, entry)` extends the curve. */
export function errorCurve(isSearch) {
  const element = h(
    "div",
    waiting(isSearch ? "Training the first candidates…" : "Waiting for the first step…"),
  );
  const [x, training, validation] = [[], [], []];
  let plot;
  let hasValidation;
  element.add = (position, entry) => {
    x[position] = entry.iteration;
    training[position] = entry.error || NaN; // a logarithmic axis has no zero
    validation[position] = entry.validation_error || NaN;
    if (plot && (hasValidation || entry.validation_error === null)) return plot.refresh();
    hasValidation = entry.validation_error !== null;
    const series = [
      { label: "Training", tone: "predicted", width: 2 },
      { label: "Validation", tone: "residual", width: 2 },
    ];
    const shown = hasValidation ? 2 : 1;
    plot = linePlot({
      title: "Error",
      series: series.slice(0, shown),
      read: reader(x, [training, validation].slice(0, shown)),
      x: { label: isSearch ? "Round of the search" : "Iteration", isWhole: true },
      y: { isLog: true },
      height: 260,
    });
    fill(element, plot);
  };
  return element;
}

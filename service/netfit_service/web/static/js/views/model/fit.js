// Measured against predicted, and what is left over.

import { reader } from "../../analysis/reduce.js";
import { autocorrelation, crossCorrelation, range } from "../../analysis/statistics.js";
import { linePlot } from "../../plots/lines.js";
import { scatterPlot } from "../../plots/scatter.js";
import { Zoom, zoomButtons } from "../../plots/zoom.js";
import { h } from "../../ui/dom.js";
import { field, selectNamed } from "../../ui/fields.js";
import { number, withUnit } from "../../ui/format.js";
import { region } from "../../ui/messages.js";
import { card, notes } from "../../ui/parts.js";
import { INTERVAL_LABEL } from "./record.js";

const MOST_LAGS = 25;
const MOST_INPUT_PLOTS = 3;
const NO_INTERVAL = "This model has no intervals, since no rows were held out in its training.";

export const numericInputs = (model) => model.inputs.filter((input) => !input.categories);

export async function fitCards({ model, record, metrics, target, units }, about, scores) {
  const { name } = model.targets[target];
  const [measured, predicted] = [await record.measured(name), record.predicted(target)];
  const residuals = measured.map((value, row) => value - predicted[row]);
  const residualTitle = withUnit("Residual", units.of(name));
  const zoom = Zoom.over(record.x);

  const plots = [
    {
      title: units.label(name),
      series: [
        { label: "Measured", tone: "measured", width: 2 },
        { label: model.dynamic ? "Free run" : "Predicted", tone: "predicted", width: 1.3 },
      ],
      band: model.has_intervals && INTERVAL_LABEL,
      read: reader(record.x, [measured, predicted], record.band(target)),
      height: 270,
    },
    {
      title: residualTitle,
      series: [{ label: "Measured − predicted", tone: "residual", width: 1 }],
      read: reader(record.x, [residuals]),
    },
  ];
  for (const input of model.dynamic ? numericInputs(model).slice(0, MOST_INPUT_PLOTS) : []) {
    const read = reader(record.x, [await record.measured(input.name)]);
    plots.push({
      title: units.label(input.name),
      series: [{ label: input.name, tone: "input", width: 1.2 }],
      read,
    });
  }
  const stacked = plots.map((plot, i) =>
    linePlot({
      height: 100 + 18 * (i === plots.length - 1) + 20 * !!record.axis.isTime,
      zoom,
      x: { ...record.axis, isQuiet: i < plots.length - 1 },
      ...plot,
    }),
  );

  const byRow = [
    h("div.plots", stacked),
    notes([...record.notices, ...(model.has_intervals ? [] : [NO_INTERVAL])]),
  ];
  const actions = zoomButtons(zoom);
  const lags = Math.max(Math.min(MOST_LAGS, Math.floor(measured.length / 4)), 1);
  return [
    model.dynamic
      ? card("Measured and predicted", { about, actions }, scores, byRow)
      : [
          card(
            "Predicted against measured",
            { about },
            scores,
            parityPlot(units.label(name), measured, predicted),
          ),
          card("Measured and predicted", { about: "Row by row.", actions }, byRow),
        ],
    h(
      "div.pair",
      autocorrelationCard(model, residuals, lags),
      numericInputs(model).length > 0 &&
        inputCard({ model, record, units }, residuals, residualTitle, lags),
    ),
    metrics.horizon > 1 && leadCard(metrics.targets[name], withUnit("RMSE", units.of(name))),
  ];
}

const parityPlot = (label, x, y) =>
  scatterPlot({
    title: `Predicted ${label}`,
    xLabel: `Measured ${label}`,
    x,
    y,
    tone: "predicted",
    guide: "diagonal",
    height: 340,
  });

function correlationPlot({ lags, values, bound }) {
  return linePlot({
    title: "Correlation",
    series: [{ label: "Residuals", tone: "residual", style: "stems" }],
    band: "99% bounds of chance",
    read: reader(lags, [values], [lags.map(() => -bound), lags.map(() => bound)]),
    x: { label: "Lag (rows)", isWhole: true },
    height: 210,
  });
}

function autocorrelationCard(model, residuals, lags) {
  const about = model.dynamic
    ? "Bars outside the band mean missed dynamics, or noise that is not white."
    : "Bars outside the band mean that neighbouring rows err alike: they may be time steps.";
  return card(
    "Autocorrelation of the residuals",
    { about },
    correlationPlot(autocorrelation(residuals, lags)),
  );
}

function inputCard({ model, record, units }, residuals, title, lags) {
  const inputs = numericInputs(model);
  const plot = region();
  const choice = selectNamed(inputs, { onchange: () => plot.load(draw) });
  async function draw() {
    const { name } = inputs[choice.value];
    const x = await record.measured(name);
    if (model.dynamic) return correlationPlot(crossCorrelation(residuals, x, lags));
    const { values, bound } = crossCorrelation(residuals, x, 0);
    const caption = `${title} · correlation ${number(Number(values[0].toFixed(3)))}, chance ±${number(bound, 2)}`;
    return scatterPlot({
      title: caption,
      x,
      y: residuals,
      xLabel: units.label(name),
      tone: "residual",
      guide: "zero",
      height: 210,
    });
  }
  plot.load(draw);
  const about = model.dynamic
    ? "Bars outside the band at positive lags are a missed effect."
    : "A trend or a curve is an effect that the model missed.";
  return card("Residuals and inputs", { about, actions: field("Input", choice) }, plot);
}

function leadCard(scores, title) {
  const columns = [scores.lead_rmse, scores.repeat_last_lead_rmse].map((errors) =>
    errors.map((error) => error ?? NaN),
  );
  return card(
    "Error by lead",
    { about: "Forecasts that start from fresh measurements." },
    linePlot({
      title,
      series: [
        { label: "Model", tone: "predicted", width: 2 },
        { label: "Repeating the last value", tone: "measured" },
      ],
      read: reader(range(columns[0].length, 1), columns),
      x: { label: "Steps ahead", isWhole: true },
    }),
  );
}

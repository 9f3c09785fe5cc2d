// Whether what is left over looks like noise.

import { linePlot } from "../../plots/lines.js";
import { scatterPlot } from "../../plots/scatter.js";
import { reader } from "../../plots/series.js";
import { h } from "../../ui/dom.js";
import { field, selectNamed } from "../../ui/fields.js";
import { number, withUnit } from "../../ui/format.js";
import { region } from "../../ui/messages.js";
import { card } from "../../ui/parts.js";
import { columnLabel, numericInputs } from "../../ui/wording.js";

export function residualCards(view, residuals) {
  const { model } = view.evidence;
  const about = model.dynamic
    ? "Bars outside the band mean missed dynamics, or noise that is not white."
    : "Bars outside the band mean that neighbouring rows err alike: they may be time steps.";
  return h(
    "div.pair",
    card(
      "Autocorrelation of the residuals",
      { about },
      correlationPlot(view.diagnosis.autocorrelation, view.diagnosis),
    ),
    numericInputs(model).length > 0 && inputCard(view, residuals),
  );
}

function correlationPlot({ lags, values, bound }, { one_step: isOneStep }) {
  const label = isOneStep ? "Errors one step ahead" : "Residuals";
  return linePlot({
    title: "Correlation",
    series: [{ label, tone: "residual", style: "stems" }],
    band: "99% bounds of chance",
    read: reader(lags, [values], [lags.map(() => -bound), lags.map(() => bound)]),
    x: { label: "Lag", isWhole: true },
    height: 210,
  });
}

function inputCard({ evidence, coding, diagnosis }, residuals) {
  const { dynamic } = evidence.model;
  const [inputs, plot] = [numericInputs(evidence.model), region()];
  const choice = selectNamed(inputs, { onchange: () => plot.load(draw) });
  async function draw() {
    const input = inputs[choice.value];
    const isKnown = Object.hasOwn(diagnosis.inputs, input.name);
    const found = isKnown ? diagnosis : await evidence.diagnose(coding.name, [input.name]);
    const { values, correlation } = found.inputs[input.name];
    if (dynamic) return correlationPlot(correlation, found);
    const strength = `correlation ${number(Number(correlation.values[0].toFixed(3)))}, chance ±${number(correlation.bound, 2)}`;
    return scatterPlot({
      title: `${withUnit("Residual", coding.unit)} · ${strength}`,
      x: values,
      y: residuals,
      xLabel: columnLabel(input),
      tone: "residual",
      guide: "zero",
      height: 210,
    });
  }
  plot.load(draw);
  const about = dynamic
    ? "Bars outside the band at positive lags are a missed effect."
    : "A trend or a curve is an effect that the model missed.";
  return card("Residuals and inputs", { about, actions: field("Input", choice) }, plot);
}

// Measured against predicted, one recording at a time.

import { linePlot } from "../../plots/lines.js";
import { unfamiliarMark } from "../../plots/marks.js";
import { scatterPlot } from "../../plots/scatter.js";
import { range, reader } from "../../plots/series.js";
import { Zoom, zoomButtons } from "../../plots/zoom.js";
import { fill, h } from "../../ui/dom.js";
import { field, select } from "../../ui/fields.js";
import { count, withUnit } from "../../ui/format.js";
import { card, fold, notes } from "../../ui/parts.js";
import { columnLabel, nameOf } from "../../ui/wording.js";
import { INTERVAL_LABEL } from "./evidence.js";
import { residualCards } from "./residuals.js";

export function fitCards(view, about, scores) {
  const { evidence, coding, diagnosis, metrics } = view;
  const { model } = evidence;
  const residuals = diagnosis.measured.map((value, i) => value - diagnosis.predicted[i]);
  for (const place of diagnosis.bad) residuals[place] = NaN;
  const [plots, buttons] = [h("div.plots"), h("div")];
  function show(number) {
    const { start, stop } = diagnosis.recordings[number];
    const zoom = Zoom.over(diagnosis.times.subarray(start, stop));
    fill(plots, recordingPlots(view, residuals, { start, stop, zoom }));
    fill(buttons, zoomButtons(zoom));
  }
  show(0);
  const actions = [diagnosis.recordings.length > 1 && recordingChoice(view, show), buttons];
  const inOrder = [
    plots,
    notes(remarks(view)),
    diagnosis.notices.length > 0 &&
      fold(`${count(diagnosis.notices.length, "note")} on this data`, notes(diagnosis.notices)),
  ];
  return [
    model.dynamic
      ? card("Measured and predicted", { about, actions }, scores, inOrder)
      : [
          card("Predicted against measured", { about }, scores, parityPlot(coding, diagnosis)),
          card("Measured and predicted", { about: "Row by row.", actions }, inOrder),
        ],
    metrics.horizon > 1 && leadCard(metrics.targets[coding.name], withUnit("RMSE", coding.unit)),
    residualCards(view, residuals),
  ];
}

function recordingChoice({ datasets, diagnosis }, show) {
  const choices = diagnosis.recordings.map(({ dataset, label }, i) => {
    const parts = [datasets.length > 1 ? nameOf(datasets[dataset]) : null, label];
    return [i, parts.filter((part) => part !== null).join(": ")];
  });
  return field("Recording", select(choices, 0, { onchange: (event) => show(event.target.value) }));
}

function remarks({ evidence: { model }, diagnosis }) {
  const lacksTime = model.dynamic && model.clock.time_column && !diagnosis.time_column;
  return [
    lacksTime &&
      `The data has no column “${model.clock.time_column}”, so each row was taken as one step, in the file’s order.`,
    model.feedback &&
      "Under feedback, a free run leaves out the disturbances and may lie far from the record. Set a horizon under Options to judge its forecasts.",
    !model.has_intervals &&
      "This model has no intervals, since no rows were held out in its training.",
  ].filter(Boolean);
}

function recordingPlots(
  { evidence: { model }, datasets, coding, diagnosis },
  residuals,
  { start, stop, zoom },
) {
  const part = (column) => column.subarray(start, stop);
  const within = (places) => places.filter((i) => start <= i && i < stop).map((i) => i - start);
  const x = part(diagnosis.times);
  const mark = (label, tone, places) => ({ label, tone, x, places: within(places) });
  const gaps = { ...mark("Gap", "gap", model.dynamic ? diagnosis.gaps : []), reach: 1 };
  const bad = (places) => mark("Left out in training", "left-out", places);
  const band = diagnosis.lower ? [diagnosis.lower, diagnosis.upper] : [];

  const inputs = model.dynamic
    ? model.inputs.filter(({ name }) => Object.hasOwn(diagnosis.inputs, name))
    : [];
  const plots = [
    {
      title: columnLabel(coding),
      series: [
        { label: "Measured", tone: "measured", width: 2 },
        { label: model.dynamic ? "Free run" : "Predicted", tone: "predicted", width: 1.3 },
      ],
      band: band.length > 0 && INTERVAL_LABEL,
      marks: [gaps, unfamiliarMark(x, within(diagnosis.unfamiliar)), bad(diagnosis.bad)],
      read: reader(x, [diagnosis.measured, diagnosis.predicted].map(part), band.map(part)),
      height: 270,
    },
    {
      title: withUnit("Residual", coding.unit),
      series: [{ label: "Measured − predicted", tone: "residual", width: 1 }],
      read: reader(x, [part(residuals)]),
    },
    ...inputs.map((input) => {
      const own = diagnosis.inputs[input.name];
      return {
        title: columnLabel(input),
        series: [{ label: input.name, tone: "input", width: 1.2 }],
        marks: [mark("Last reading held", "held", own.held), bad(own.bad)],
        read: reader(x, [part(own.values)]),
      };
    }),
  ];
  const { time_column: time, dates: isTime } = diagnosis;
  const unit = !isTime && datasets[0].columns.find(({ name }) => name === time)?.unit;
  const axis = time ? { label: withUnit(time, unit), isTime } : { label: "Row", isWhole: true };
  return plots.map((plot, i) => {
    const isLast = i === plots.length - 1;
    const height = 100 + (isLast ? 18 : 0) + (isTime ? 20 : 0);
    return linePlot({ height, zoom, x: { ...axis, isQuiet: !isLast }, ...plot });
  });
}

const parityPlot = (coding, { measured, predicted }) =>
  scatterPlot({
    title: `Predicted ${columnLabel(coding)}`,
    xLabel: `Measured ${columnLabel(coding)}`,
    x: measured,
    y: predicted,
    tone: "predicted",
    guide: "diagonal",
    height: 340,
  });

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

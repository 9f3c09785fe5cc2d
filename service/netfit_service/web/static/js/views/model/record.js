// A dataset as a model sees it: measured and predicted columns, in the order of time.

import { range } from "../../analysis/statistics.js";
import { floatColumns, path, post, send } from "../../service/api.js";
import { withUnit } from "../../ui/format.js";

export const INTERVAL = 0.9;
export const INTERVAL_LABEL = `${100 * INTERVAL}% interval`;

const findColumn = (dataset, name) => dataset?.columns.find((column) => column.name === name);

/** `of(name)` is a column's unit, `label(name)` its name with that, and `step` the time between steps. */
export function unitsOf(dataset, model) {
  const columns = [...model.inputs, ...model.targets];
  const of = (name) => findColumn({ columns }, name)?.unit ?? findColumn(dataset, name)?.unit;
  const { time_column, sequence_column } = model.origin.roles ?? {};
  const clock = sequence_column ? null : findColumn(dataset, time_column);
  const step = model.step ? ownStep(model) : clock && timeStep(dataset, clock);
  return { of, label: (name) => withUnit(name, of(name)), step };
}

function ownStep({ step, clock }) {
  if (typeof step === "string") return { size: 1, unit: `${step.replace("_", " ")}s` };
  const unit = clock.dates ? "s" : clock.unit;
  return unit ? { size: step, unit } : null;
}

/** For a model that has no step of its own. Null unless the first rows agree with the whole record on it. */
function timeStep(dataset, clock) {
  const size = (clock.max - clock.min) / (dataset.rows - 1);
  const seconds = (cell) => (clock.type === "time" ? Date.parse(cell) / 1000 : cell);
  const [first, second] = dataset.understood.first_rows.map((row) =>
    seconds(row[dataset.columns.indexOf(clock)]),
  );
  const unit = clock.type === "time" ? "s" : clock.unit;
  return unit && Math.abs(Math.abs(second - first) / size - 1) < 0.01 ? { size, unit } : null;
}

/** The time and sequence columns that the model was trained with, where the dataset has them. */
function sequenceRoles(model, dataset) {
  const roles = ["time_column", "sequence_column"].map((role) => [
    role,
    model.origin.roles?.[role],
  ]);
  return Object.fromEntries(roles.filter(([, name]) => model.dynamic && findColumn(dataset, name)));
}

export function evaluate(model, dataset, options, signal) {
  const json = { dataset: dataset.id, ...sequenceRoles(model, dataset), ...options };
  return post(path`models/${model.id}/evaluate`, { json, signal });
}

export async function loadRecord(model, dataset, warmup, signal) {
  const roles = sequenceRoles(model, dataset);
  const json = {
    dataset: dataset.id,
    ...roles,
    warmup,
    interval: model.has_intervals ? INTERVAL : undefined,
  };
  const stored = async (name) => {
    const query = { columns: name, format: "binary" };
    const reply = await send("GET", path`datasets/${dataset.id}/values`, { query, signal });
    return (await floatColumns(reply, dataset.rows))[0];
  };
  const clock = roles.sequence_column ? null : findColumn(dataset, roles.time_column);
  const [reply, times] = await Promise.all([
    send("POST", path`models/${model.id}/predict`, { query: { format: "binary" }, json, signal }),
    clock && clock.type !== "text" && !clock.missing ? stored(clock.name) : null,
  ]);
  const inOrder = orderBy(times);
  const predicted = (await floatColumns(reply, dataset.rows)).map(inOrder);
  const width = model.targets.length;
  const columns = new Map();
  return {
    x: times ? inOrder(times) : range(dataset.rows, 1),
    axis: times
      ? { label: withUnit(clock.name, clock.unit), isTime: clock.type === "time" }
      : { label: "Row", isWhole: true },
    notices: JSON.parse(reply.headers.get("Netfit-Notices") ?? "[]"),
    predicted: (target) => predicted[target],
    band: (target) =>
      model.has_intervals ? [predicted[width + target], predicted[2 * width + target]] : [],
    measured(name) {
      if (!columns.has(name)) columns.set(name, stored(name).then(inOrder));
      return columns.get(name);
    },
  };
}

function orderBy(times) {
  if (!times || times.every((time, i) => !i || time >= times[i - 1])) return (column) => column;
  const order = range(times.length).sort((a, b) => times[a] - times[b]);
  return (column) => order.map((row) => column[row]);
}

// Each column of a dataset, plotted, with a switch for its role.

import { linePlot } from "../plots/lines.js";
import { Zoom, zoomButtons } from "../plots/zoom.js";
import { get, path } from "../service/api.js";
import { fill, h } from "../ui/dom.js";
import { segments } from "../ui/fields.js";
import { count, number, resolved, timestamp } from "../ui/format.js";
import { problem, region } from "../ui/messages.js";
import { card } from "../ui/parts.js";

const ROLES = [
  ["input", "Input"],
  ["target", "Target"],
  ["unused", "Unused"],
];
const TONES = { input: "input", target: "predicted", unused: "edge" };

/** Changes `roles` in place, and then calls `onChange`. */
export function columnsCard(dataset, roles, onChange, signal) {
  const zoom = new Zoom(1, dataset.rows, 4);
  const errors = h("div.stack");

  async function values(name, min, max, points) {
    const query = { columns: name, start: Math.floor(min) - 1, stop: Math.ceil(max), points };
    return get(path`datasets/${dataset.id}/values`, { query, signal });
  }

  async function plot({ name, type }, tone) {
    const labels = type === "text" ? (await values(name, 1, 1, 2)).labels[name] : undefined;
    let data = [[], []];
    async function read(...view) {
      try {
        const { rows, start, columns } = await values(name, ...view);
        data = [columns[name].map((_, i) => (rows?.[i] ?? start + i) + 1), columns[name]];
        data.isReduced = rows !== null;
        fill(errors);
      } catch (error) {
        fill(errors, problem(error));
      }
      return data;
    }
    const y = { labels, isTime: type === "time" };
    return linePlot({
      title: name,
      series: [{ label: name, tone, width: 1.2 }],
      read,
      zoom,
      x: { isWhole: true },
      y,
      height: 116,
    });
  }

  // A table may have thousands of columns, so only those in sight have a plot.
  const sight = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries)
        target.load(isIntersecting ? target.draw : () => null);
    },
    { rootMargin: "600px" },
  );
  signal.addEventListener("abort", () => sight.disconnect());

  const rows = dataset.columns.map((column) => {
    const place = Object.assign(region(""), {
      draw: () => plot(column, TONES[roles.get(column.name)]),
    });
    sight.observe(place);
    const role = segments(`Role of ${column.name}`, ROLES, roles.get(column.name), (chosen) => {
      roles.set(column.name, chosen);
      place.load(place.draw);
      onChange();
    });
    const title = h("h3", column.name, column.unit && h("small", ` ${column.unit}`));
    return h("div.column", h("div", title, h("small", summary(column)), role), place);
  });
  const about = "Plotted by row. The model predicts the targets from the inputs.";
  return card("Columns", { about, actions: zoomButtons(zoom) }, errors, rows);
}

function summary({ type, min, max, distinct, missing }) {
  const text = (value) =>
    type === "time"
      ? timestamp(value)
      : max > min
        ? resolved(value, (max - min) / 10)
        : number(value);
  const gap = type === "time" ? "\n" : " ";
  const spread =
    type === "text"
      ? count(distinct, "label")
      : min === null
        ? "No values"
        : `${text(min)} to${gap}${text(max)}`;
  return missing ? `${spread} · ${number(missing)} missing` : spread;
}

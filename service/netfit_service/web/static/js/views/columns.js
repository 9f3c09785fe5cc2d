// Each column of a dataset, plotted, with a switch for its role.

import { linePlot } from "../plots/lines.js";
import { Zoom, zoomButtons } from "../plots/zoom.js";
import { get, path } from "../service/api.js";
import { fill, h } from "../ui/dom.js";
import { field, segments } from "../ui/fields.js";
import { count, number, resolved, timestamp } from "../ui/format.js";
import { problem, region } from "../ui/messages.js";
import { card } from "../ui/parts.js";

const ROLES = [
  ["input", "Input"],
  ["target", "Target"],
  ["unused", "Unused"],
];
const TONES = { input: "input", target: "predicted", unused: "edge" };

const MOST_WITHOUT_FILTER = 6;

/** `roles` is a `Roles`, of which each change is shown. */
export function columnsCard(dataset, roles, signal) {
  const zoom = new Zoom(1, dataset.rows, 4);
  const errors = h("div.stack");

  async function values(name, min, max, points) {
    const query = { columns: name, start: Math.floor(min) - 1, stop: Math.ceil(max), points };
    return get(path`datasets/${dataset.id}/values`, { query, signal });
  }

  async function plot({ name, type }, tone) {
    const labels = type === "text" ? (await values(name, 1, 1, 2)).labels[name] : undefined;
    let data = [[], []];
    async function read(min, max, points) {
      try {
        const { rows, start, columns } = await values(name, min, max, points);
        const x = columns[name].map((_, i) => (rows?.[i] ?? start + i) + 1);
        data = Object.assign([x, columns[name]], { isReduced: rows !== null });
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
  const drawers = new Map();
  const sight = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) drawers.get(target)(isIntersecting);
    },
    { rootMargin: "600px" },
  );
  signal.addEventListener("abort", () => sight.disconnect());

  function columnRow(column) {
    const [place, { name }] = [region(""), column];
    let [role, isInSight] = [roles.of(name), false];
    const draw = () => place.load(() => isInSight && plot(column, TONES[role]));
    drawers.set(place, (isSeen) => {
      isInSight = isSeen;
      draw();
    });
    sight.observe(place);
    const switches = segments(`Role of ${name}`, ROLES, role, (to) => roles.set([name], to));
    roles.addEventListener("change", () => {
      if (role === roles.of(name)) return;
      role = roles.of(name);
      switches.querySelectorAll("input")[ROLES.findIndex(([own]) => own === role)].checked = true;
      draw();
    });
    const title = h("h3", name, column.unit && h("small", ` ${column.unit}`));
    return h("div.column", h("div", title, h("small", summary(column)), switches), place);
  }

  const rows = new Map(dataset.columns.map((column) => [column.name, columnRow(column)]));
  const about = "Plotted by row.";
  return card(
    "Columns",
    { about, actions: zoomButtons(zoom) },
    errors,
    rows.size > MOST_WITHOUT_FILTER && filterRow(rows, roles),
    [...rows.values()],
  );
}

/** Narrows the rows by name, and gives all that are left one role. */
function filterRow(rows, roles) {
  const filter = h("input", { type: "search", oninput: narrow });
  const label = h("span.muted");
  const shown = () => [...rows.keys()].filter((name) => !rows.get(name).hidden);
  function narrow() {
    const wanted = filter.value.toLowerCase();
    for (const [name, row] of rows) row.hidden = !name.toLowerCase().includes(wanted);
    label.textContent = `Mark all ${number(shown().length)} as`;
  }
  narrow();
  const buttons = ROLES.map(([role, text]) =>
    h("button", { onclick: () => roles.set(shown(), role) }, text),
  );
  return h("div.row.spread", field("Names with", filter), h("div.row", label, buttons));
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

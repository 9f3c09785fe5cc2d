// A dataset: its columns, what to predict from what, and how the file was read.

import { get, nullIfGone, path } from "../service/api.js";
import { h } from "../ui/dom.js";
import { onFileDrop } from "../ui/fields.js";
import { count, number, withUnit } from "../ui/format.js";
import { card, fold, heading, notes, table } from "../ui/parts.js";
import { nameOf } from "../ui/wording.js";
import { columnsCard } from "./columns.js";
import { deleteButton } from "./deletion.js";
import { firstChoices } from "./first-choices.js";
import { trainCard } from "./train.js";
import { doubts, longForm, readingOptions, uploader } from "./upload.js";

/** The roles that were chosen before a file was read again. */
let carried;

/** The query may name a model to take the choices from, as `like`, and a time limit, as `seconds`. */
export async function datasetView({ id, query, signal }) {
  const dataset = await get(path`datasets/${id}`, { signal });
  const like = query.has("like")
    ? await get(path`models/${query.get("like")}`, { signal }).catch(nullIfGone)
    : null;
  const choices = { ...(await firstChoices(dataset, like)), seconds: query.get("seconds") };
  if (carried?.id === id && dataset.columns.every(({ name }) => carried.roles.has(name))) {
    for (const name of choices.roles.keys()) choices.roles.set(name, carried.roles.get(name));
  }
  const upload = uploader((stored) => {
    carried = { id: stored.id, roles: choices.roles };
    location.replace(`${path`#/datasets/${stored.id}`}?${query}`);
  }, signal);
  const errors = h("div.stack");
  const train = trainCard(dataset, choices);
  onFileDrop(upload.send, signal);
  return [
    heading(nameOf(dataset), {
      about: `${count(dataset.rows, "row")} · ${count(dataset.column_count, "column")}`,
      actions: deleteButton("datasets", id, nameOf(dataset), errors),
    }),
    errors,
    upload,
    longForm(dataset, upload),
    doubts(dataset, dataset.columns, upload),
    h("div.workbench", columnsCard(dataset, choices.roles, train.update, signal), train),
    readingCard(dataset, upload),
  ];
}

function readingCard(dataset, upload) {
  const {
    format,
    encoding,
    separator,
    decimal,
    header_row: header,
    sheet,
    first_rows: rows,
  } = dataset.understood;
  const about = [
    `Format: ${format}`,
    encoding,
    sheet && `sheet ${sheet}`,
    separator && `separator: ${separator}`,
    decimal && `decimal mark: ${decimal}`,
    header != null && (header ? `names in row ${header}` : "no header"),
  ];
  const columns = dataset.columns.map(({ name, unit }, i) => [
    withUnit(name, unit),
    (row) => (typeof row[i] === "string" ? row[i] : number(row[i], 10)),
    "number",
  ]);
  return card(
    "How the file was read",
    { about: about.filter(Boolean).join(" · ") },
    notes(dataset.understood.notes),
    fold("First rows", table("First rows", columns, rows)),
    readingOptions(dataset, upload),
  );
}

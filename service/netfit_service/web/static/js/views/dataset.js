// One or more recordings: their columns, what to predict from what, and how each file was read.

import { get, nullIfGone, path } from "../service/api.js";
import { draft, replaceView } from "../ui/address.js";
import { h } from "../ui/dom.js";
import { onFileDrop, pickFiles } from "../ui/fields.js";
import { count, number, withUnit } from "../ui/format.js";
import { card, fold, heading, notes, table } from "../ui/parts.js";
import { datasetTitle, nameOf } from "../ui/wording.js";
import { columnsCard } from "./columns.js";
import { deleteButton } from "./deletion.js";
import { firstChoices } from "./train/first-choices.js";
import { trainCards } from "./train/form.js";
import { datasetsAddress, doubts, readingOptions, uploader } from "./upload.js";

/**
 * `id` may be several, joined by commas. The query may have `like`, a model to train again;
 * `seconds`, a time limit; and `shown`, the id of the recording to plot.
 */
export async function datasetView({ id, query, signal }) {
  const saved = draft();
  const datasets = await Promise.all(
    id.split(",").map((one) => get(path`datasets/${one}`, { signal })),
  );
  const like = query.has("like")
    ? await get(path`models/${query.get("like")}`, { signal }).catch(nullIfGone)
    : null;
  const first = await firstChoices(datasets[0], like, saved.values);
  if (query.has("seconds")) first.request.training = { max_seconds: Number(query.get("seconds")) };
  const shown = datasets.find((dataset) => dataset.id === query.get("shown")) ?? datasets[0];

  function open(others, plotted = shown) {
    query.set("shown", plotted.id);
    replaceView(`${datasetsAddress(others)}?${query}`);
  }
  const upload = uploader(open, signal);
  onFileDrop((files) => upload.send(afterDrop(datasets, files)), signal);
  const add = async () => upload.send([...datasets, ...(await pickFiles())]);

  const { form, editor } = trainCards(datasets, first, saved);
  const [errors, isOne] = [h("div.stack"), datasets.length === 1];
  const rows = datasets.reduce((total, dataset) => total + dataset.rows, 0);
  return [
    heading(isOne ? datasetTitle(shown) : count(datasets.length, "recording"), {
      about: `${count(rows, "row")} · ${count(shown.column_count, "column")}`,
      actions: [
        h("button", { onclick: add }, "Add recordings"),
        isOne && deleteButton("datasets", id, nameOf(shown), errors),
      ],
    }),
    errors,
    upload,
    doubts(datasets, upload),
    h(
      "div.workbench",
      h(
        "div.stack",
        !isOne && recordingsCard(datasets, shown, open),
        editor,
        columnsCard(shown, first.roles, signal),
      ),
      form,
    ),
    readingCard(shown, readingOptions(shown, datasets, upload)),
  ];
}

/** Corrected files take the place of those with their names. Any others start afresh. */
function afterDrop(datasets, files) {
  const areCorrections = files.every((file) => datasets.some(({ name }) => name === file.name));
  const corrected = (dataset) => files.find(({ name }) => name === dataset.name) ?? dataset;
  return areCorrections && datasets.length > files.length ? datasets.map(corrected) : files;
}

function recordingsCard(datasets, shown, open) {
  const quiet = (text, onclick) => h("button.quiet", { onclick }, text);
  const actions = (dataset) => [
    dataset === shown ? h("small", "Plotted below ") : quiet("Plot", () => open(datasets, dataset)),
    quiet("Remove", () => open(datasets.filter((other) => other !== dataset))),
  ];
  const columns = [
    ["File", datasetTitle, "name"],
    ["Rows", (dataset) => number(dataset.rows), "number"],
    ["", actions, "number"],
  ];
  const about = "One model is trained on all of them.";
  return card("Recordings", { about }, table("Files", columns, datasets));
}

function readingCard(dataset, options) {
  const { format, encoding, separator, decimal, header_row: header, sheet } = dataset.understood;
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
    `How ${nameOf(dataset)} was read`,
    { about: about.filter(Boolean).join(" · ") },
    notes(dataset.understood.notes),
    fold("First rows", table("First rows", columns, dataset.understood.first_rows)),
    options,
  );
}

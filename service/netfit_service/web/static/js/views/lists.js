// The lists of models, jobs and datasets.

import { get, path, post } from "../service/api.js";
import { fill, h } from "../ui/dom.js";
import { onFileDrop, pickFiles } from "../ui/fields.js";
import { bytes, moment, number } from "../ui/format.js";
import { action, loading } from "../ui/messages.js";
import { aliasBadges, badge, empty, heading, table } from "../ui/parts.js";
import { datasetTitle, mapping, modelTitle, NETWORK_TYPES, nameOf } from "../ui/wording.js";
import { headline } from "./scores.js";
import { newData } from "./upload.js";

const REFRESH_MS = 2000;
const created = ["Created", (item) => h("span.muted", moment(item.created_at)), "number minor"];
const link = (kind, item, text) => h("a", { href: path`#/${kind}/${item.id}` }, text);

export const modelTable = (models) =>
  table(
    "Models",
    [
      [
        "Model",
        (model) => h("div.row", link("models", model, modelTitle(model)), aliasBadges(model)),
        "name",
      ],
      ["Predicts", (model) => mapping(model.inputs, model.targets), "prose minor"],
      ["Result", (model) => headline(model.metrics), "result"],
      created,
    ],
    models,
  );

const jobTable = (jobs) =>
  table(
    "Jobs",
    [
      ["Job", (job) => link("jobs", job, nameOf(job)), "name"],
      ["Status", (job) => badge(job.status)],
      ["Predicts", (job) => mapping(job.request.inputs, job.request.targets), "prose"],
      ["Network", (job) => NETWORK_TYPES[job.request.network.type], "minor"],
      ["Result", (job) => headline(job.metrics), "result minor"],
      created,
    ],
    jobs,
  );

const datasetTable = (datasets) =>
  table(
    "Datasets",
    [
      ["Dataset", (dataset) => link("datasets", dataset, datasetTitle(dataset)), "name"],
      ["Rows", (dataset) => number(dataset.rows), "number"],
      ["Columns", (dataset) => number(dataset.column_count), "number"],
      ["Size", (dataset) => bytes(dataset.bytes), "number minor"],
      created,
    ],
    datasets,
  );

const LISTS = {
  models: {
    title: "Models",
    tabulate: modelTable,
    hint: "Train one on your data, or import a weight JSON or a pyrenn file.",
  },
  jobs: {
    title: "Jobs",
    tabulate: jobTable,
    hint: "Each training run shows here, with its error curve.",
  },
  datasets: {
    title: "Datasets",
    tabulate: datasetTable,
    hint: "Each file that you upload is kept here, to train or evaluate on.",
  },
};

export async function listView({ kind, signal }) {
  const { title, tabulate, hint } = LISTS[kind];
  const [errors, rows] = [h("div.stack"), h("div")];
  const more = h("button", { onclick: action(errors, () => load(page.next)) }, "Show more");
  let page;

  async function load(cursor = null) {
    const fetched = await get(kind, { query: cursor ? { cursor } : {}, signal });
    page = {
      ...fetched,
      items: [...(cursor ? page.items : []), ...fetched.items],
      isFirst: !cursor,
    };
    more.hidden = !page.next;
    const start = h("a.button", { href: "#/" }, "Start with a file or the example");
    fill(rows, page.items.length ? tabulate(page.items) : empty(`No ${kind} yet`, hint, start));
  }

  await load();
  const timer = setInterval(() => {
    if (signal.aborted) return clearInterval(timer);
    const isLive = page.isFirst && page.items.some((item) => item.ended_at === null);
    if (isLive && !rows.contains(document.activeElement)) load().catch(() => {}); // the next tick tries again
  }, REFRESH_MS);

  const actions = [
    kind === "models" && importButton(errors, signal),
    h("a.button.primary", { href: "#/" }, "New model"),
  ];
  return [
    heading(title, { actions }),
    errors,
    kind !== "models" && newData(signal),
    h("div.card.listing", rows, more),
  ];
}

function importButton(errors, signal) {
  function store(files) {
    const importAll = async () => {
      const ids = [];
      for (const body of files) ids.push((await post("models", { body })).id);
      if (ids.length > 1) location.reload();
      else location.hash = path`#/models/${ids[0]}`;
    };
    fill(errors, loading("Importing…", importAll));
  }
  onFileDrop(store, signal);
  return h("button", { onclick: async () => store(await pickFiles()) }, "Import");
}

// The versions of a model's name, compared on the same data, and their aliases.

import { get, path, put, remove } from "../../service/api.js";
import { h } from "../../ui/dom.js";
import { field, NAME_RULE } from "../../ui/fields.js";
import { moment, number, percent, withUnit } from "../../ui/format.js";
import { action, region } from "../../ui/messages.js";
import { badge, card, meter, notes, table } from "../../ui/parts.js";
import { modelRef } from "../../ui/wording.js";
import { leadText, ownScore } from "../scores.js";

const PAGE_SIZE = 20;

/** Calls `onAliases` with those of the model, whenever it has read them. */
export function versionsCard(evidence, onAliases, signal) {
  const { model } = evidence;
  const [list, errors] = [region(), h("div.stack")];
  const alias = h("input", {
    value: "production",
    list: "usual-aliases",
    required: true,
    ...NAME_RULE,
  });
  const compare = h(
    "button",
    { onclick: action(errors, compareVersions) },
    "Compare on the data under Fit",
  );
  const more = h("button", { hidden: true, onclick: () => list.load(loadPage) }, "Show more");
  const versions = new Map([[model.version, model]]);
  let [aliases, cursor, comparison] = Array.of();

  const aliasesOf = (one) =>
    aliases.filter(({ version }) => version === one.version).map((own) => own.alias);

  async function loadPage() {
    const query = { limit: PAGE_SIZE, ...(cursor && { cursor }) };
    const page = await get(path`models/${model.name}/versions`, { query, signal });
    for (const one of page.items) versions.set(one.version, one);
    cursor = page.next;
    more.hidden = !cursor;
    return loadAliases();
  }

  /** A version with an alias is shown, however old it is. */
  async function loadAliases() {
    aliases = (await get(path`models/${model.name}/aliases`, { signal })).items;
    for (const { version, model: id } of aliases) {
      if (!versions.has(version)) versions.set(version, await get(path`models/${id}`, { signal }));
    }
    onAliases(aliasesOf(model));
    return draw();
  }

  function draw() {
    compare.hidden = !evidence.ids.length || versions.size < 2;
    const search = `?tab=versions${evidence.isTrainingData ? "" : `&dataset=${evidence.ids}`}`;
    const unset = (name) => {
      const change = () => remove(aliasRoute(name), { query: { expected: model.version } });
      return h("button.quiet", { onclick: changeAlias(change) }, `Remove ${name}`);
    };
    const title = (one) => {
      const badges = aliasesOf(one).map((name) => badge(name, "alias"));
      return one.id === model.id
        ? h("div.row", h("strong", modelRef(one)), badges, aliasesOf(one).map(unset))
        : h("div.row", h("a", { href: path`#/models/${one.id}` + search }, modelRef(one)), badges);
    };
    const newestFirst = [...versions.values()].sort((a, b) => b.version - a.version);
    const columns = [
      ["Version", title, "name"],
      ...(comparison?.columns ?? ownColumns(newestFirst)),
      ["Created", (one) => h("span.muted", moment(one.created_at)), "number minor"],
    ];
    return [table("Versions", columns, newestFirst), notes(comparison?.notes ?? [])];
  }

  async function compareVersions() {
    const { options } = evidence;
    const result = await compared(evidence, [...versions.values()], signal);
    if (options === evidence.options) comparison = result;
    list.load(draw);
  }

  const aliasRoute = (name) => path`models/${model.name}/aliases/${name}`;
  const changeAlias = (change) =>
    action(errors, () => change().finally(() => list.load(loadAliases)));
  const onsubmit = changeAlias(() => {
    const expected = aliases?.find((one) => one.alias === alias.value)?.version ?? 0;
    return put(aliasRoute(alias.value), { json: { version: model.version, expected } });
  });

  evidence.addEventListener("change", () => {
    comparison = null;
    list.load(loadAliases);
  });
  list.load(loadPage);
  const about = `Callers of “${model.name}” get the version with the alias production, or else the latest.`;
  return card(
    "Versions",
    { about, actions: [more, compare] },
    list,
    errors,
    h(
      "form.row",
      { onsubmit },
      field("Alias", alias),
      h("datalist", { id: "usual-aliases" }, h("option", "production"), h("option", "staging")),
      h("button", `Point it at version ${model.version}`),
    ),
  );
}

/** One for each measure, so that a column never mixes unlike errors. */
function ownColumns(versions) {
  const measures = new Set(versions.map(({ metrics }) => ownScore(metrics)?.measure));
  return [...measures].filter(Boolean).map((measure) => {
    const cell = (score) => (score?.measure === measure ? score.value : "");
    return [measure, ({ metrics }) => cell(ownScore(metrics)), "number"];
  });
}

/** All versions get the longest warm-up among them, so that they are scored on the same rows. */
async function compared(evidence, versions, signal) {
  const { model, options } = evidence;
  const described = await Promise.all(
    versions.map(({ id }) => get(path`models/${id}`, { signal })),
  );
  const warmup = Math.max(options.warmup ?? 0, ...described.map((one) => one.min_history));
  const scores = new Map();
  const remarks = warmup
    ? [`Every version is scored after a warm-up of ${number(warmup)} rows.`]
    : [];
  if (evidence.isTrainingData)
    remarks.push("This is training data. Another file is a fairer test.");
  for (const one of described) {
    await evidence.evaluate({ warmup }, one).then(
      (metrics) => scores.set(one.id, metrics.targets),
      (error) => remarks.push(`${modelRef(one)}: ${error.message}`),
    );
  }
  const lead = model.dynamic ? ` ${leadText(options.horizon)}` : "";
  const [measure, label] = model.classes ? ["accuracy", "Accuracy"] : ["rmse", "RMSE"];
  const columns = model.targets.map(({ name, unit }) => {
    const score = (one) => scores.get(one.id)?.[name]?.[measure];
    const merit = (one) => (model.classes ? score(one) : 1 / (score(one) ?? Infinity)) ?? 0;
    const best = Math.max(...versions.map(merit));
    return [
      withUnit(`${label} of ${name}${lead}`, unit),
      (one) => [(model.classes ? percent : number)(score(one)), meter(merit(one) / best)],
      "number",
    ];
  });
  return { columns, notes: remarks };
}

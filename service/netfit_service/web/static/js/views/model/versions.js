// The versions of a model's name, compared on one dataset, and their aliases.

import { get, path, put, remove } from "../../service/api.js";
import { h } from "../../ui/dom.js";
import { field, NAME_RULE } from "../../ui/fields.js";
import { moment, number, percent, withUnit } from "../../ui/format.js";
import { action, region } from "../../ui/messages.js";
import { aliasBadges, card, meter, notes, table } from "../../ui/parts.js";
import { modelRef, nameOf } from "../../ui/wording.js";
import { headline } from "../scores.js";
import { evaluate, unitsOf } from "./record.js";

const MOST_VERSIONS = 20;

/** The card's `compareOn({dataset, warmup, horizon})` sets the data for a comparison. */
export function versionsCard(model, onAliases, signal) {
  const [list, errors] = [region(), h("div.stack")];
  const alias = h("input", {
    value: "production",
    list: "usual-aliases",
    required: true,
    ...NAME_RULE,
  });
  const compare = h("button", { hidden: true, onclick: action(errors, compareVersions) });
  let [versions, aliases, data, comparison] = [[], [], null, null];

  async function reload() {
    const [page, named] = await Promise.all([
      get(path`models/${model.name}/versions`, { query: { limit: MOST_VERSIONS }, signal }),
      get(path`models/${model.name}/aliases`, { signal }),
    ]);
    aliases = named.items;
    const own = {
      ...model,
      aliases: aliases.filter(({ version }) => version === model.version).map((one) => one.alias),
    };
    versions = [own, ...page.items.filter(({ id }) => id !== model.id)].sort(
      (a, b) => b.version - a.version,
    );
    onAliases(own);
    return draw();
  }

  function draw() {
    compare.hidden = !data || versions.length < 2;
    const search =
      data && !model.origin.datasets.includes(data.dataset.id)
        ? path`?dataset=${data.dataset.id}`
        : "";
    const title = (one) =>
      one.id === model.id
        ? h("strong", modelRef(one))
        : h("a", { href: path`#/models/${one.id}` + search }, modelRef(one));
    const unset = (name) =>
      h("button.quiet", { onclick: changeAlias(() => remove(aliasRoute(name))) }, `Remove ${name}`);
    return [
      table(
        "Versions",
        [
          [
            "Version",
            (one) =>
              h(
                "div.row",
                title(one),
                aliasBadges(one),
                one.id === model.id && one.aliases.map(unset),
              ),
          ],
          ...(comparison?.columns ?? []),
          ["Its own figure", (one) => headline(one.metrics), "number"],
          ["Created", (one) => h("span.muted", moment(one.created_at)), "number minor"],
        ],
        versions,
      ),
      notes(comparison?.notes ?? []),
    ];
  }

  async function compareVersions() {
    const asked = data;
    const result = await compared(model, versions, asked, signal);
    if (data === asked) comparison = result;
    list.load(draw);
  }

  const aliasRoute = (name) => path`models/${model.name}/aliases/${name}`;
  const changeAlias = (change) => action(errors, () => change().finally(() => list.load(reload)));
  const onsubmit = changeAlias(() => {
    const expected = aliases.find((one) => one.alias === alias.value)?.version;
    return put(aliasRoute(alias.value), { json: { version: model.version, expected } });
  });

  function compareOn(chosen) {
    [data, comparison] = [chosen, null];
    compare.textContent = `Compare on ${nameOf(data.dataset)}`;
    list.load(reload);
  }

  list.load(reload);
  const about = `Callers of “${model.name}” get the version with the alias production, or else the latest.`;
  return Object.assign(
    card(
      "Versions",
      { about, actions: compare },
      list,
      errors,
      h(
        "form.row",
        { onsubmit },
        field("Alias", alias),
        h("datalist", { id: "usual-aliases" }, h("option", "production"), h("option", "staging")),
        h("button", `Point it at version ${model.version}`),
      ),
    ),
    { compareOn },
  );
}

/** All versions get the longest warm-up among them, so that they are scored on the same rows. */
async function compared(model, versions, { dataset, warmup, horizon }, signal) {
  const described = await Promise.all(
    versions.map(({ id }) => get(path`models/${id}`, { signal })),
  );
  const common = Math.max(warmup ?? 0, ...described.map((one) => one.min_history));
  const scores = new Map();
  const remarks = common
    ? [`Every version is scored after a warm-up of ${number(common)} rows.`]
    : [];
  for (const one of described) {
    await evaluate(one, dataset, { warmup: common, horizon }, signal).then(
      (metrics) => scores.set(one.id, metrics.targets),
      (error) => remarks.push(`${modelRef(one)}: ${error.message}`),
    );
  }
  const ahead = horizon ? `, ${horizon} ahead` : "";
  const units = unitsOf(dataset, model);
  const [measure, label, text] = model.classes
    ? ["accuracy", "Accuracy", percent]
    : ["rmse", "RMSE", number];
  const columns = model.targets.map(({ name }) => {
    const score = (one) => scores.get(one.id)?.[name]?.[measure];
    const merit = (one) => (model.classes ? score(one) : 1 / (score(one) ?? Infinity)) ?? 0;
    const best = Math.max(...versions.map(merit));
    return [
      withUnit(`${label} of ${name}${ahead}`, units.of(name)),
      (one) => [text(score(one)), meter(merit(one) / best)],
      "number",
    ];
  });
  return { columns, notes: remarks };
}

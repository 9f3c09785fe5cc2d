// A model: how well it fits, what it is, and how to use it.

import { get, nullIfGone, path } from "../service/api.js";
import { fill, h } from "../ui/dom.js";
import { count, moment } from "../ui/format.js";
import { aliasBadges, card, facts, heading, notes, prose } from "../ui/parts.js";
import { mapping, modelTitle, nameOf, NETWORK_TYPES, STOP_REASONS } from "../ui/wording.js";
import { deleteButton } from "./deletion.js";
import { assessment } from "./model/assessment.js";
import { networkCard } from "./model/network.js";
import { responseCard } from "./model/response.js";
import { unitsOf } from "./model/record.js";
import { useCard } from "./model/use.js";
import { versionsCard } from "./model/versions.js";

/** The query's `dataset` is the data to judge the model on; by default, its training data. */
export async function modelView({ id, query, signal }) {
  const model = await get(path`models/${id}`, { signal });
  const [firstId] = model.origin.datasets;
  const trainedOn = firstId
    ? await get(path`datasets/${firstId}`, { signal }).catch(nullIfGone)
    : null;
  const [errors, aliases] = [h("div.stack"), h("div.row", aliasBadges(model))];
  const versions =
    model.version && versionsCard(model, (changed) => fill(aliases, aliasBadges(changed)), signal);
  const names = (codings) => codings.map(({ name }) => name);
  const about = [
    mapping(names(model.inputs), names(model.targets)),
    kindOf(model),
    count(model.weights, "weight"),
  ].join(" · ");
  const actions = [
    model.origin.job &&
      h("a.button", { href: path`#/jobs/${model.origin.job}` }, "Training record"),
    trainedOn &&
      h("a.button", { href: path`#/datasets/${trainedOn.id}?like=${model.id}` }, "Train again"),
    deleteButton("models", model.id, modelTitle(model), errors),
  ];
  return [
    heading(modelTitle(model), { beside: aliases, about, actions }),
    errors,
    assessment(
      model,
      query.get("dataset") ?? trainedOn?.id,
      (record) => versions?.compareOn(record),
      signal,
    ),
    responseCard(model, unitsOf(trainedOn, model), signal),
    networkCard(model),
    versions,
    h("div.pair", useCard(model), originCard(model, trainedOn)),
  ];
}

function kindOf({ network, members, dynamic, classes }) {
  const types = new Set(
    members.map(
      (member) =>
        NETWORK_TYPES[(network ?? member.network)?.type] ?? (dynamic ? "Dynamic" : "Static"),
    ),
  );
  return [
    [...types].join(" and "),
    classes && "classifier",
    members.length > 1 && `ensemble of ${members.length}`,
  ]
    .filter(Boolean)
    .join(", ");
}

function originCard(model, trainedOn) {
  const { job, datasets, seed, netfit_version: version } = model.origin;
  const others = datasets.length > 1 && ` and ${datasets.length - 1} more`;
  const data = trainedOn
    ? [h("a", { href: path`#/datasets/${trainedOn.id}` }, nameOf(trainedOn)), others]
    : datasets.length
      ? "A dataset that has been deleted"
      : job && "Sent with the request";
  return card(
    "Origin",
    {},
    facts(
      [job ? "Trained" : "Imported", `${moment(model.created_at)}, by netfit ${version}`],
      ["Data", data],
      ["Choice", model.choice && prose(model.choice)],
      ["Ended because", STOP_REASONS[model.stop_reason]],
      ["Seed", seed !== null && JSON.stringify(seed)],
      ["Model id", h("code", model.id)],
    ),
    notes(model.notes),
  );
}

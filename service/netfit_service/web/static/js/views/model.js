// A model: what to expect of it, how well it fits, how it behaves, and how to use it.

import { get, path } from "../service/api.js";
import { remember } from "../ui/address.js";
import { fill, h } from "../ui/dom.js";
import { count, moment } from "../ui/format.js";
import { loading } from "../ui/messages.js";
import { aliasBadges, card, facts, heading, prose, tabs } from "../ui/parts.js";
import { mapping, modelTitle, NETWORK_TYPES, numericInputs, STOP_REASONS } from "../ui/wording.js";
import { deleteButton } from "./deletion.js";
import { datasetLinks, lookUp } from "./links.js";
import { assessment } from "./model/assessment.js";
import { bodeCard } from "./model/bode.js";
import { controlCard } from "./model/control.js";
import { constantsCard, equationsText, learnedCard } from "./model/equations.js";
import { Evidence } from "./model/evidence.js";
import { importanceCard } from "./model/importance.js";
import { networkCard } from "./model/network.js";
import { optimizeCard } from "./model/optimize.js";
import { responseCard } from "./model/response.js";
import { summaryCard } from "./model/summary.js";
import { useCard } from "./model/use.js";
import { versionsCard } from "./model/versions.js";
import { datasetsAddress } from "./upload.js";

/** The query has the `tab`, and as `dataset` the ids of the data to judge on, if not the training data. */
export async function modelView({ id, query, signal }) {
  const model = await get(path`models/${id}`, { signal });
  const [job, ...found] = await Promise.all([
    lookUp("jobs", model.origin.job, signal),
    ...model.origin.datasets.map((dataset) => lookUp("datasets", dataset, signal)),
  ]);
  const trainedOn = found.filter(Boolean);
  // A model from an earlier release does not know its columns' units.
  for (const coding of [...model.inputs, ...model.targets]) {
    coding.unit ??= trainedOn[0]?.columns.find(({ name }) => name === coding.name)?.unit;
  }
  const evidence = new Evidence(model, trainedOn, query.get("dataset")?.split(","), signal);
  const [errors, aliases] = [h("div.stack"), h("div.row", aliasBadges(model))];

  function onAliases(current) {
    model.aliases = current;
    fill(aliases, aliasBadges(model));
    sections.forget("Use");
  }
  const isPlant = model.dynamic && !model.classes && numericInputs(model).length > 0;
  const integrates = Object.values(model.steady_gain ?? {}).includes(null);
  const canOptimize = model.inputs.length > 0 && !integrates;
  const hasNet = model.learned?.length > 0;
  const panels = [
    ["Fit", () => assessment(evidence, signal)],
    (model.inputs.length > 0 || hasNet) && [
      "Behaviour",
      () => [
        hasNet && learnedCard(model),
        model.inputs.length > 0 && responseCard(model, signal),
        isPlant && bodeCard(model, signal),
        model.inputs.length > 1 && importanceCard(evidence),
      ],
    ],
    (isPlant || canOptimize) && [
      "Optimise",
      () => [isPlant && controlCard(model, signal), canOptimize && optimizeCard(model, signal)],
    ],
    ["Use", () => useCard(evidence, signal)],
    model.version && ["Versions", () => versionsCard(evidence, onAliases, signal)],
    [
      "Details",
      () => [
        model.network?.type === "equations" ? equationsText(model.network) : networkCard(model),
        loading("Loading…", () => originCard(model, signal)),
      ],
    ],
  ];
  const sections = tabs(panels.filter(Boolean), query.get("tab"), (tab) => remember("tab", tab));

  const names = (codings) => codings.map(({ name }) => name);
  const about = [
    mapping(names(model.inputs), names(model.targets)),
    kindOf(model),
    count(model.weights, "weight"),
  ];
  const again = `${datasetsAddress(trainedOn)}?like=${model.id}`;
  const actions = [
    job && h("a.button", { href: path`#/jobs/${job.id}` }, "Training record"),
    trainedOn.length > 0 &&
      h(
        "a.button",
        { href: again },
        trainedOn.length < found.length ? "Train again on the files that are left" : "Train again",
      ),
    deleteButton("models", model.id, modelTitle(model), errors),
  ];
  return [
    heading(modelTitle(model), { beside: aliases, about: about.join(" · "), actions }),
    errors,
    model.metrics && summaryCard(model, job),
    Object.keys(model.parameters ?? {}).length > 0 && constantsCard(model),
    sections,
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

async function originCard(model, signal) {
  const { job, datasets, seed, netfit_version: version } = model.origin;
  return card(
    "Origin",
    {},
    facts(
      [job ? "Trained" : "Imported", `${moment(model.created_at)}, by netfit ${version}`],
      [
        "Data",
        datasets.length ? await datasetLinks(datasets, signal) : job && "Sent with the request",
      ],
      ["Choice", model.choice && prose(model.choice)],
      ["Ended because", STOP_REASONS[model.stop_reason]],
      ["Seed", seed !== null && JSON.stringify(seed)],
      ["Model id", h("code", model.id)],
    ),
  );
}

// What the training form starts with.

import { get } from "../service/api.js";

const CLOCK = /^(t\b|t_|time|date|epoch|elapsed|seconds|zeit)/i;

/** `roles` maps each column's name to `target`, `input` or `unused`. `like` is a model to follow. */
export async function firstChoices(dataset, like) {
  const { columns } = dataset;
  const names = (items) => items.map(({ name }) => name);
  const clock = columns.findLast(
    ({ type, name, is_index }) => type === "time" || (is_index && CLOCK.test(name)),
  );
  const usable = names(
    columns.filter(
      (column) => column.type !== "time" && !column.is_index && column.missing < dataset.rows,
    ),
  );
  const [inputs, targets] = like
    ? [names(like.inputs), names(like.targets)]
    : [usable.slice(0, -1), usable.slice(-1)];
  const roleOf = (name) =>
    targets.includes(name) ? "target" : inputs.includes(name) ? "input" : "unused";
  return {
    roles: new Map(columns.map(({ name }) => [name, roleOf(name)])),
    dynamic: like ? like.dynamic : !!clock || !inputs.length,
    columnRoles: like?.origin.roles ?? { time_column: clock?.name },
    name: like ? like.name : await harmlessName(dataset),
  };
}

export async function latestVersion(name) {
  return (await get("models", { query: { name, limit: 1 } })).items[0];
}

/** The file's name, unless that would replace a model of other data for those who call it. */
async function harmlessName(dataset) {
  const stem = (dataset.name ?? "")
    .replace(/\.\w+$/, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  const name =
    stem
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[_.-]+|-$/g, "")
      .slice(0, 50) || "model";
  const latest = await latestVersion(name);
  return !latest || latest.origin.datasets.includes(dataset.id)
    ? name
    : `${name}-${dataset.id.slice(-6)}`;
}

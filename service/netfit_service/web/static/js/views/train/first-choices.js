// What the training form starts with.

import { get } from "../../service/api.js";
import { Roles } from "./roles.js";

const CLOCK = /^(t\b|t_|time|date|epoch|elapsed|seconds|zeit)/i;

/**
 * `request` is a job request to start from, without its datasets. `like` is a model to follow,
 * and `saved` a draft of the form.
 */
export async function firstChoices(dataset, like, saved) {
  const { columns } = dataset;
  const isHere = (name) => columns.some((column) => column.name === name);
  const names = (codings) => codings.map(({ name }) => name);
  const known = [saved?.roles, like && { inputs: names(like.inputs), targets: names(like.targets) }]
    .filter(Boolean)
    .find(({ inputs, targets }) => [...inputs, ...targets].every(isHere));
  const roles = known ? new Roles(known, columns) : Roles.guessed(dataset);
  if (like?.origin.request) {
    const { request, roles: data, initial_model } = like.origin;
    const again = { ...request, data, initial_model, name: like.name };
    return { roles, request: again, dynamic: like.dynamic };
  }
  const clock = columns.findLast(
    ({ type, name, is_index }) => type === "time" || (is_index && CLOCK.test(name)),
  );
  const request = { name: await harmlessName(dataset), data: { time_column: clock?.name } };
  return { roles, request, dynamic: !!clock || !roles.named("input").length };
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

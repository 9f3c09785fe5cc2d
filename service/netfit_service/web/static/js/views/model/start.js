// Requests that a model can answer with no data at hand.

import { path, post } from "../../service/api.js";

export const usualRecord = (codings) =>
  Object.fromEntries(codings.map(({ name, usual }) => [name, usual]));

export function usualHistory({ inputs, targets, min_history: rows }) {
  const past = (codings) => Array(Math.max(rows, 1)).fill(codings.map(({ usual }) => usual));
  return { inputs: inputs.length ? past(inputs) : undefined, outputs: past(targets) };
}

/** The fields of `predict` that start it at its usual values: at rest, unless it drifts. */
export async function usualStart(model, signal) {
  // Noon on a Monday is a step of every clock, business days included.
  const time = { start: model.needs_time ? "2026-01-05T12:00:00" : undefined };
  if (!model.needs_start) return time;
  const ask = () => post(path`models/${model.id}/response`, { json: {}, signal }).catch(() => null);
  const canRest = model.inputs.length > 0 && (await ask())?.from_rest;
  return { ...time, ...(canRest ? { initial: "steady" } : { history: usualHistory(model) }) };
}

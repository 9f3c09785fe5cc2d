// Starts for a model with no data at hand.

import { path, post } from "../../service/api.js";

export const usualRecord = (codings) =>
  Object.fromEntries(codings.map(({ name, usual }) => [name, usual]));

/** For a model that reads the calendar. Noon on a Monday is a step of business days too. */
export const startTime = (model) => (model.needs_time ? "2026-01-05T12:00:00" : undefined);

/** A past in which the inputs were as usual, and the outputs were these. */
export function heldHistory({ inputs, min_history: rows }, outputs, fewestRows = 1) {
  const past = (row) => Array(Math.max(rows, fewestRows)).fill(row);
  return {
    inputs: inputs.length ? past(inputs.map(({ usual }) => usual)) : undefined,
    outputs: past(outputs),
  };
}

/** The response to no step at all, if the model rests under its usual inputs. */
export async function usualRest(model, signal) {
  if (!model.inputs.length) return null;
  const json = { between: Array(2).fill(model.inputs[0].usual) };
  const reply = await post(path`models/${model.id}/response`, { json, signal }).catch(() => null);
  return reply?.from_rest ? reply : null;
}

/** The fields of `predict` that start it at its usual values. */
export async function usualStart(model, signal) {
  const start = startTime(model);
  if (!model.needs_start) return { start };
  if (await usualRest(model, signal)) return { start, initial: "steady" };
  return {
    start,
    history: heldHistory(
      model,
      model.targets.map(({ usual }) => usual),
    ),
  };
}

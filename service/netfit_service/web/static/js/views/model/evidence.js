// The data that a model is judged on, which several cards share.

import { path, post, postForSeries } from "../../service/api.js";

export const INTERVAL = 0.9;
export const INTERVAL_LABEL = `${100 * INTERVAL}% interval`;

/** For a request: an interval, if the model has them. */
export const intervalOf = (model) => (model.has_intervals ? INTERVAL : undefined);

/** Sends `change` when other data or options are chosen. */
export class Evidence extends EventTarget {
  /** `trainedOn` are the datasets of its training that are left. */
  constructor(model, trainedOn, ids, signal) {
    super();
    this.model = model;
    this.trainedOn = trainedOn;
    this.trainingIds = trainedOn.map(({ id }) => id);
    this.ids = ids ?? this.trainingIds;
    this.signal = signal;
    // A model from an earlier release does not know its own time and sequence columns.
    const { time_column, sequence_column } = (model.dynamic && model.origin.roles) || {};
    const knowsClock = model.clock.time_column || model.clock.sequence_column;
    this.options = knowsClock ? {} : { time_column, sequence_column };
  }

  choose(ids, options) {
    this.ids = ids;
    this.options = options;
    this.dispatchEvent(new Event("change"));
  }

  get isTrainingData() {
    return this.ids.every((id) => this.trainingIds.includes(id));
  }

  evaluate(more = {}, model = this.model) {
    const json = { datasets: this.ids, ...this.options, ...more };
    return post(path`models/${model.id}/evaluate`, { json, signal: this.signal });
  }

  diagnose(target, inputs) {
    const { model, signal } = this;
    const wasScreened = model.left_out.length > 0 && `${this.ids}` === `${model.origin.datasets}`;
    const json = {
      datasets: this.ids,
      ...this.options,
      horizon: undefined,
      target,
      inputs,
      interval: intervalOf(model),
      screen: wasScreened ? model.origin.request.training.loss : undefined,
    };
    return postForSeries(path`models/${model.id}/diagnose`, { json, signal });
  }
}

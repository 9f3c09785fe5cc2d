// Which inputs matter.

import { h } from "../../ui/dom.js";
import { percent } from "../../ui/format.js";
import { region } from "../../ui/messages.js";
import { card, meter, table } from "../../ui/parts.js";

export function importanceCard(evidence) {
  const { inputs, targets } = evidence.model;
  const place = region();
  async function draw() {
    if (!evidence.ids.length) return h("p.muted", "Choose some data under Fit.");
    const scores = (await evidence.evaluate({ importance: true, horizon: undefined })).targets;
    const share = (target, input) => scores[target.name].importance?.[input.name];
    const largest = (input) => Math.max(...targets.map((target) => share(target, input) ?? 0));
    const columns = targets.map((target) => [
      `Share in ${target.name}`,
      (input) => [percent(share(target, input)), meter(share(target, input))],
      "number",
    ]);
    const ranked = inputs.toSorted((a, b) => largest(b) - largest(a));
    const all = [["Input", ({ name }) => name, "name"], ...columns];
    return h("div.narrow", table("Importance", all, ranked));
  }
  // It runs the model once more for each input, so it waits until it is in sight.
  const sight = new IntersectionObserver(([{ isIntersecting }]) => {
    if (!isIntersecting) return;
    sight.disconnect();
    place.load(draw);
  });
  const about = "How much each input moves the prediction, on the data that is chosen under Fit.";
  const element = card("Inputs that matter", { about }, place);
  sight.observe(element);
  evidence.addEventListener("change", () => sight.observe(element));
  return element;
}

// The form that starts a job.

import { path, post, Problem } from "../service/api.js";
import { curl } from "../service/curl.js";
import { fill, h } from "../ui/dom.js";
import { field, NAME_RULE, numberInput } from "../ui/fields.js";
import { listing } from "../ui/format.js";
import { action } from "../ui/messages.js";
import { card, command, facts, fold } from "../ui/parts.js";
import { latestVersion } from "./first-choices.js";
import { columnSelect, furtherOptions, requestFields } from "./train-options.js";
import { isDoubtful } from "./upload.js";

const NAME_HINT = "A name gives the model versions and aliases.";

/** The card's `update()` follows a change to `choices.roles`. */
export function trainCard(dataset, choices) {
  const withRole = (role) =>
    [...choices.roles].filter(([, own]) => own === role).map(([name]) => name);
  const [summary, errors, request, nameHint] = [
    h("div"),
    h("div.stack"),
    h("div"),
    h("span", NAME_HINT),
  ];
  const dynamic = h("input", { type: "checkbox", checked: choices.dynamic });
  const name = h("input", {
    name: "/name",
    value: choices.name,
    onchange: explainName,
    ...NAME_RULE,
  });
  const time = field(
    "Time column",
    columnSelect(dataset, "time_column", choices, "Its timestamps, or else each row is a step"),
  );
  const seconds = numberInput({
    name: "/training/max_seconds",
    min: 0.1,
    step: "any",
    value: choices.seconds,
  });
  const further = furtherOptions(dataset, choices);
  const form = h(
    "form.stack",
    { onsubmit: action(errors, submit), oninput: update },
    summary,
    field(
      "Rows are time steps",
      dynamic,
      "For a system with memory, whose output depends on its past.",
    ),
    time,
    field("Model name", name, nameHint),
    field("Time limit (s)", seconds),
    fold("Further options", further, fold("As a curl command", request)),
    errors,
    h("button.primary", "Train"),
  );
  form.addEventListener("invalid", ({ target }) => reveal(target), true);

  function jobRequest() {
    const fields = requestFields(form);
    const network = {
      ...fields.network,
      ...(fields.network.type === "auto" && { dynamic: dynamic.checked }),
    };
    const data = { dataset: dataset.id, ...fields.data };
    const inputs = withRole("input").filter(
      (column) => !Object.values(fields.data ?? {}).includes(column),
    );
    return { ...fields, data, inputs, targets: withRole("target"), network };
  }

  function update() {
    time.hidden = !dynamic.checked;
    seconds.placeholder = further.update(dynamic.checked) === "auto" ? "60" : "None";
    const json = jobRequest();
    const named = (columns) => listing(columns, 8) || h("span.muted", "None");
    fill(summary, facts(["Targets", named(json.targets)], ["Inputs", named(json.inputs)]));
    fill(request, command(curl("jobs", { json })));
  }

  async function explainName() {
    const latest = name.value && (await latestVersion(name.value).catch(() => null));
    fill(
      nameHint,
      latest
        ? `Follows version ${latest.version}. Callers of this name get the new one, unless its production alias is set.`
        : NAME_HINT,
    );
  }

  async function submit() {
    for (const control of form.elements) control.ariaInvalid = null;
    if (!withRole("target").length) {
      throw new Problem({ status: 422, detail: "Mark at least one column as a target." });
    }
    if (
      dataset.columns.some(
        (column) => isDoubtful(column) && choices.roles.get(column.name) !== "unused",
      )
    ) {
      throw new Problem({
        status: 422,
        detail:
          "First answer the question about the data at the top of the page, or mark its column as unused.",
      });
    }
    try {
      location.hash = path`#/jobs/${(await post("jobs", { json: jobRequest() })).id}?then=model`;
    } catch (error) {
      const isNamed = (control) =>
        control.name &&
        error.errors?.some(({ pointer }) => `${pointer}/`.startsWith(`${control.name}/`));
      for (const control of [...form.elements].filter(isNamed)) {
        control.ariaInvalid = true;
        reveal(control);
      }
      throw error;
    }
  }

  update();
  explainName();
  return Object.assign(card("Train a model", {}, form), { update });
}

const reveal = (control) => control.closest("details")?.setAttribute("open", "");

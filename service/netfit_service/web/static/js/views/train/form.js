// The form that starts a job.

import { Problem, path, post } from "../../service/api.js";
import { curl } from "../../service/curl.js";
import { fill, h } from "../../ui/dom.js";
import { field } from "../../ui/fields.js";
import { listing } from "../../ui/format.js";
import { action } from "../../ui/messages.js";
import { card, command, facts, fold } from "../../ui/parts.js";
import { clearMarks, inFormTerms, reveal } from "../../ui/refusals.js";
import { isDoubtful } from "../upload.js";
import { latestVersion } from "./first-choices.js";
import { IS_DYNAMIC, optionsFor, setValue, valueAt } from "./options.js";

const NAME_HINT = "A name gives the model versions and aliases.";
const WITHOUT_CONTROL = { "/inputs": "Inputs", "/targets": "Targets" };

/** `first` is from `firstChoices`, and `saved` is the page's draft. */
export function trainCard(datasets, first, saved) {
  const { roles } = first;
  const [summary, errors, call] = [h("div"), h("div.stack"), h("div")];
  const nameHint = h("span", NAME_HINT);
  const dynamic = h("input", { type: "checkbox", checked: saved.values?.dynamic ?? first.dynamic });
  const options = optionsFor(datasets[0]).map((option) => {
    const firstText = option.write(valueAt(first.request, option.pointer) ?? option.usual);
    const control = option.make(saved.values?.texts[option.pointer] ?? firstText);
    control.name = option.pointer;
    const place = field(option.label, control, option.pointer === "/name" && nameHint);
    place.classList.toggle("wide", !!option.isWide);
    return { ...option, firstText, control, place };
  });
  const [type, name, seconds] = ["/network/type", "/name", "/training/max_seconds"].map(
    (pointer) => options.find((option) => option.pointer === pointer)?.control,
  );
  const places = (isFurther) =>
    options.filter((option) => !!option.isFurther === isFurther).map(({ place }) => place);
  const form = h(
    "form.stack",
    { onsubmit: action(errors, submit), oninput: update },
    summary,
    field(
      "Rows are time steps",
      dynamic,
      "For a system with memory, whose output depends on its past.",
    ),
    places(false),
    fold("Further options", h("div.fields", places(true)), fold("As a curl command", call)),
    errors,
    h("button.primary", "Train"),
  );

  const isFirstKind = (network) =>
    network === first.request.network?.type && dynamic.checked === first.dynamic;

  /** Until the kind of model changes, it has all of the first request, with or without a control. */
  function jobRequest() {
    const isSameKind = isFirstKind(type.value);
    const data = dynamic.checked === first.dynamic ? first.request.data : {};
    const request = isSameKind ? { ...first.request } : { data };
    for (const { pointer, control, place, firstText, read } of options) {
      const isKept = isSameKind && control.value === firstText;
      if (!place.hidden && !isKept && control.validity.valid)
        setValue(request, pointer, read(control.value));
    }
    if (type.value === "auto") setValue(request, "/network/dynamic", dynamic.checked);
    const { time_column, sequence_column, weight_column } = request.data ?? {};
    const isFree = (column) => ![time_column, sequence_column, weight_column].includes(column);
    setValue(
      request,
      "/data/datasets",
      datasets.map(({ id }) => id),
    );
    return {
      ...request,
      inputs: roles.named("input").filter(isFree),
      targets: roles.named("target"),
    };
  }

  function update() {
    for (const choice of type.options) {
      choice.hidden = choice.disabled =
        IS_DYNAMIC[choice.value] === !dynamic.checked && !isFirstKind(choice.value);
    }
    if (type.selectedOptions[0].disabled) type.value = "auto";
    for (const { place, control, types, isDynamic } of options) {
      control.disabled = types?.includes(type.value) === false || (!!isDynamic && !dynamic.checked);
      place.hidden = control.disabled;
    }
    seconds.placeholder = type.value === "auto" ? "60" : "None";
    const json = jobRequest();
    const named = (columns) => listing(columns, 8) || h("span.muted", "None");
    fill(summary, facts(["Targets", named(json.targets)], ["Inputs", named(json.inputs)]));
    fill(call, command(curl("jobs", { json })));
    fill(errors);
    clearMarks(form);
  }

  /** Only what the user has changed, so that another file brings its own first choices. */
  function save() {
    const changed = options.filter(({ control, firstText }) => control.value !== firstText);
    saved.save({
      roles,
      dynamic: dynamic.checked === first.dynamic ? null : dynamic.checked,
      texts: Object.fromEntries(changed.map(({ pointer, control }) => [pointer, control.value])),
    });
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
    const json = jobRequest();
    if (!json.targets.length) {
      throw new Problem({ status: 422, detail: "Mark at least one column as a target." });
    }
    const isInDoubt = (column) => isDoubtful(column) && roles.of(column.name) !== "unused";
    if (datasets.some(({ columns }) => columns.some(isInDoubt))) {
      const detail =
        "First answer the question about the data at the top of the page, or mark its column as unused.";
      throw new Problem({ status: 422, detail });
    }
    const job = await post("jobs", { json }).catch((error) => {
      throw inFormTerms(error, form, WITHOUT_CONTROL);
    });
    location.hash = path`#/jobs/${job.id}?then=model`;
  }

  form.addEventListener("invalid", ({ target }) => reveal(target), true);
  form.addEventListener("input", save);
  name.addEventListener("change", explainName);
  roles.addEventListener("change", update);
  roles.addEventListener("change", save);
  update();
  explainName();
  return card("Train a model", {}, form);
}

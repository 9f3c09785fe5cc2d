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
import { equationsCard, firstEquations } from "./equations.js";
import { latestVersion } from "./first-choices.js";
import { IS_DYNAMIC, optionsFor, setValue, valueAt } from "./options.js";

const NAME_HINT = "A name gives the model versions and aliases.";
const WITHOUT_CONTROL = { "/inputs": "Inputs", "/targets": "Targets" };

const FORM_ID = "training";

/** The form's card, and that of its equations. `first` is from `firstChoices`; `saved` is a draft. */
export function trainCards(datasets, first, saved) {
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
  const memoryHint = "For a system with memory, whose output depends on its past.";
  const dynamicField = field("Rows are time steps", dynamic, memoryHint);
  const editor = equationsCard(datasets[0].columns, FORM_ID, () => {
    update();
    save();
  });
  const firstNetwork = first.request.network?.type === "equations" ? first.request.network : null;
  let equations = saved.values?.equations ?? firstNetwork;
  if (equations) editor.show(equations);
  const form = h(
    "form.stack",
    { id: FORM_ID, onsubmit: action(errors, submit), oninput: update },
    summary,
    dynamicField,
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
    setValue(
      request,
      "/data/datasets",
      datasets.map(({ id }) => id),
    );
    if (type.value === "equations") {
      const network = { ...request.network, ...equations };
      return { ...request, network, inputs: undefined, targets: undefined };
    }
    const { time_column, sequence_column, weight_column } = request.data ?? {};
    const isFree = (column) => ![time_column, sequence_column, weight_column].includes(column);
    return {
      ...request,
      inputs: roles.named("input").filter(isFree),
      targets: roles.named("target"),
    };
  }

  /** Equations say for themselves whether rows are time steps, and which columns they use. */
  function updateEquations() {
    editor.hidden = type.value !== "equations";
    dynamicField.hidden = summary.hidden = !editor.hidden;
    if (!editor.hidden) {
      if (!equations)
        editor.show(firstEquations(roles.named("input"), roles.named("target"), dynamic.checked));
      equations = editor.read();
      dynamic.checked = Object.keys(equations.states).length > 0;
    }
    for (const control of editor.querySelectorAll("input")) control.disabled = !!editor.hidden;
  }

  function update() {
    updateEquations();
    for (const choice of type.options) {
      choice.hidden = choice.disabled =
        IS_DYNAMIC[choice.value] === !dynamic.checked && !isFirstKind(choice.value);
    }
    if (type.selectedOptions[0].disabled) type.value = "auto";
    for (const { place, control, types, isDynamic, orType } of options) {
      const lacksSteps = !!isDynamic && !dynamic.checked && type.value !== orType;
      control.disabled = types?.includes(type.value) === false || lacksSteps;
      place.hidden = control.disabled;
    }
    seconds.placeholder = type.value === "auto" ? "60" : "None";
    const json = jobRequest();
    const named = (columns = []) => listing(columns, 8) || h("span.muted", "None");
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
      equations,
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
    if (json.targets?.length === 0) {
      throw new Problem({ status: 422, detail: "Mark at least one column as a target." });
    }
    const isInDoubt = (column) =>
      isDoubtful(column) && editor.hidden && roles.of(column.name) !== "unused";
    if (datasets.some(({ columns }) => columns.some(isInDoubt))) {
      const detail =
        "First answer the question about the data at the top of the page, or mark its column as unused.";
      throw new Problem({ status: 422, detail });
    }
    const job = await post("jobs", { json }).catch((error) => {
      editor.place(error);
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
  return { form: card("Train a model", {}, form), editor };
}

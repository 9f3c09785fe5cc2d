// Sends a file, and lets the user settle whatever the service could not tell from it.

import { post } from "../service/api.js";
import { fill, h } from "../ui/dom.js";
import { field, pickFile, select } from "../ui/fields.js";
import { bytes, listing } from "../ui/format.js";
import { message, problem, waiting } from "../ui/messages.js";
import { fold } from "../ui/parts.js";

const OPTIONS = [
  { name: "missing", label: "Missing markers", repeats: true },
  { name: "real", label: "Real readings", repeats: true },
  { name: "text", label: "Category columns", repeats: true },
  { name: "header_row", label: "Header row" },
  {
    name: "separator",
    label: "Separator",
    choices: ["comma", "semicolon", "tab", "pipe", "space"],
  },
  { name: "decimal", label: "Decimal mark", choices: ["point", "comma"] },
  { name: "date_order", label: "Date order", choices: ["dmy", "mdy"] },
  { name: "blank_rows", label: "Blank rows", choices: ["skip", "missing"] },
  { name: "short_rows", label: "Short rows", choices: ["pad"] },
  { name: "encoding", label: "Encoding" },
  { name: "sheet", label: "Sheet" },
  { name: "variables", label: "Variables", repeats: true },
  { name: "transpose", label: "Transpose", choices: ["true"] },
  { name: "tag_column", label: "Tag column" },
  { name: "value_column", label: "Value column" },
];

/** The ways out that the service's refusals name, and what each means. */
const MENDS = [
  [/decimal=(point|comma)/g, (mark) => `The decimal mark is a ${mark}`],
  [
    /date_order=(dmy|mdy)/g,
    (order) => (order === "dmy" ? "The day comes first" : "The month comes first"),
  ],
  [
    /blank_rows=(skip|missing)/g,
    (use) => (use === "skip" ? "Skip blank rows" : "Blank rows are missing readings"),
  ],
  [/short_rows=(pad)/g, () => "Short lines lack their last cells"],
  [
    /header_row=(\d+)/g,
    (row) => (row === "0" ? "There is no header" : `Line ${row} is the header`),
  ],
];

/** By dataset id: the file and options that this tab sent. The service keeps only the table. */
const sources = new Map();

/** A place for an upload's progress and errors, with `send(file, options)`; options are pairs. */
export function uploader(onStored, signal) {
  const element = h("div.stack");
  let latest;
  element.send = async (file, options = []) => {
    const turn = (latest = Symbol());
    const show = (content) =>
      turn === latest && fill(element, content).scrollIntoView({ block: "nearest" });
    show(waiting(`Reading ${file.name} (${bytes(file.size)})…`));
    try {
      const dataset = await post("datasets", {
        query: [["name", file.name], ...options],
        body: file,
        signal,
      });
      sources.set(dataset.id, { file, options });
      if (show(null)) onStored(dataset);
    } catch (error) {
      const again = (changed) => element.send(file, changed);
      show(
        problem(
          error,
          error.status === 422 && [mends(error, options, again), optionsForm(options, again)],
        ),
      );
    }
  };
  return element;
}

function mends(error, options, again) {
  const buttons = MENDS.flatMap(([pattern, meaning]) =>
    Array.from(error.message.matchAll(pattern), ([text, value]) => {
      const [name] = text.split("=");
      const others = options.filter(([other]) => other !== name);
      return h("button", { onclick: () => again([...others, [name, value]]) }, meaning(value));
    }),
  );
  return buttons.length > 0 && h("div.row", buttons);
}

function optionsForm(options, again, note = "") {
  const controls = OPTIONS.map(({ name, choices }) => {
    const value = new URLSearchParams(options).getAll(name).join("; ");
    return choices
      ? select([["", "Automatic"], ...choices.map((choice) => [choice, choice])], value)
      : h("input", { value });
  });
  function onsubmit(event) {
    event.preventDefault();
    again(
      OPTIONS.flatMap(({ name, repeats }, i) =>
        (repeats ? controls[i].value.split(";") : [controls[i].value])
          .map((value) => [name, value.trim()])
          .filter(([, value]) => value),
      ),
    );
  }
  return fold(
    "Reading options",
    h(
      "form.stack",
      { onsubmit },
      h(
        "div.fields",
        OPTIONS.map(({ label }, i) => field(label, controls[i])),
      ),
      h(
        "div.row",
        h("button", "Read the file again"),
        h("small", `Separate several values with semicolons. ${note}`),
      ),
    ),
  );
}

const sourceOf = (dataset) => sources.get(dataset.id) ?? { options: [] };
const pickNote = (dataset) =>
  sources.has(dataset.id) ? "" : "You will be asked for the file again.";

async function resend(dataset, upload, options) {
  upload.send(sourceOf(dataset).file ?? (await pickFile()), options);
}

export const readingOptions = (dataset, upload) =>
  optionsForm(
    sourceOf(dataset).options,
    (options) => resend(dataset, upload, options),
    pickNote(dataset),
  );

/** The offer to make a column of each tag, where each row seems to hold one reading. */
export function longForm(dataset, upload) {
  const found = dataset.understood.long_form;
  if (!found) return null;
  const onclick = () =>
    resend(dataset, upload, [...sourceOf(dataset).options, ...Object.entries(found)]);
  return message(
    "warning",
    "Is each row one reading?",
    `“${found.tag_column}” seems to say what was measured, and “${found.value_column}” its value.`,
    h(
      "div.row",
      h("button", { onclick }, "Make a column of each tag"),
      h("small", pickNote(dataset)),
    ),
  );
}

export const isDoubtful = (column) => column.suspect_value !== null || column.stray !== null;

/** A question for each suspect value and stray word among `columns`, which training would refuse. */
export function doubts(dataset, columns, upload) {
  const answer = (label, name, value) =>
    h(
      "button",
      { onclick: () => resend(dataset, upload, [...sourceOf(dataset).options, [name, value]]) },
      label,
    );
  const question = (title, text, ...answers) =>
    message("warning", title, text, h("div.row", answers, h("small", pickNote(dataset))));
  const suspects = Map.groupBy(
    columns.filter((column) => column.suspect_value != null),
    (column) => column.suspect_value,
  );
  return [
    Array.from(suspects, ([value, holders]) =>
      question(
        `Does ${value} mark a missing reading?`,
        `It stands out from the other values of ${listing(holders.map(({ name }) => name))}.`,
        answer("Yes, it marks missing readings", "missing", value),
        answer("No, it is a real reading", "real", value),
      ),
    ),
    columns
      .filter((column) => column.stray)
      .slice(0, 3)
      .map(({ name, stray }) =>
        question(
          `What is “${stray.value}” in ${name}?`,
          `It is in row ${stray.row}, among numbers. If it is a slip, correct the file and drop it here again.`,
          answer("It marks a missing reading", "missing", stray.value),
          answer("The column holds categories", "text", name),
        ),
      ),
  ];
}

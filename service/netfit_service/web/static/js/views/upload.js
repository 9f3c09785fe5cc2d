// Sends files, and lets the user settle whatever the service could not tell from them.

import { post } from "../service/api.js";
import { fill, h } from "../ui/dom.js";
import { field, onFileDrop, pickFiles, select } from "../ui/fields.js";
import { bytes, listing } from "../ui/format.js";
import { message, problem, waiting } from "../ui/messages.js";
import { fold } from "../ui/parts.js";
import { nameOf } from "../ui/wording.js";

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
  { pattern: /decimal=(point|comma)/g, meaning: (mark) => `The decimal mark is a ${mark}` },
  {
    pattern: /date_order=(dmy|mdy)/g,
    meaning: (order) => (order === "dmy" ? "The day comes first" : "The month comes first"),
  },
  {
    pattern: /blank_rows=(skip|missing)/g,
    meaning: (use) => (use === "skip" ? "Skip blank rows" : "Blank rows are missing readings"),
  },
  { pattern: /short_rows=(pad)/g, meaning: () => "Short lines lack their last cells" },
  {
    pattern: /header_row=(\d+)/g,
    meaning: (row) => (row === "0" ? "There is no header" : `Line ${row} is the header`),
  },
];

/** By dataset id: the file that this tab sent. The service keeps only the table. */
const files = new Map();

export const datasetsAddress = (datasets) => `#/datasets/${datasets.map(({ id }) => id)}`;

/** Options are as a dataset shows them: by name, each a value or a list. */
const listOf = (value) => [value ?? []].flat();

/**
 * A place for the progress and errors of uploads. `onStored` gets all their datasets together.
 * It has `send(sources)`, where each is a File or a dataset to keep, and `reread(datasets, change)`,
 * where `change` turns a dataset's reading options into its new ones.
 */
export function uploader(onStored, signal) {
  const element = h("div.stack");
  const show = (content) => fill(element, content).scrollIntoView({ block: "nearest" });
  let latest = 0;

  async function store(stored, queue) {
    const [next, ...rest] = queue;
    const turn = ++latest;
    if (!next) {
      fill(element);
      return onStored(stored);
    }
    const { source: file, options } = next;
    if (!(file instanceof File)) return store([...stored, file], rest);
    show(waiting(`Reading ${file.name} (${bytes(file.size)})…`));
    const query = Object.entries({ name: file.name, ...options }).flatMap(([name, values]) =>
      listOf(values).map((value) => [name, value]),
    );
    try {
      const dataset = await post("datasets", { query, body: file, signal });
      files.set(dataset.id, file);
      if (turn === latest) store([...stored, dataset], rest);
    } catch (error) {
      if (turn !== latest) return;
      // Files that come together are mostly from one logger, so the later ones are mended alike.
      const mended = (changes) => (one) => ({ ...one, options: { ...one.options, ...changes } });
      const again = (changes) => store(stored, queue.map(mended(changes)));
      const isAlone = !stored.length && !rest.length;
      const skip = h("button", { onclick: () => store(stored, rest) }, "Go on without it");
      if (!isAlone) error.message = `${file.name}: ${error.message}`;
      const ways = [mendButtons(error, again), !isAlone && skip];
      const help = error.status === 422 && [h("div.row", ways), optionsForm(options, again)];
      show(problem(error, help));
    }
  }

  async function reread(datasets, change) {
    const absent = datasets.filter(({ id }) => !files.has(id));
    const picked = absent.length ? await pickFiles() : [];
    const fileOf = ({ id, name }) =>
      files.get(id) ??
      (absent.length === 1 && picked.length === 1
        ? picked[0]
        : picked.find((file) => file.name === name));
    if (!datasets.every(fileOf)) {
      return show(message("problem", "A file is missing", `Pick ${listing(absent.map(nameOf))}.`));
    }
    store(
      [],
      datasets.map((one) => ({ source: fileOf(one), options: change(one.options) })),
    );
  }

  const send = (sources) =>
    store(
      [],
      sources.map((source) => ({ source, options: {} })),
    );
  return Object.assign(element, { send, reread });
}

/** An uploader that takes dropped files too, and leads on to training on them. */
export function newData(signal) {
  const upload = uploader((datasets) => location.assign(datasetsAddress(datasets)), signal);
  onFileDrop(upload.send, signal);
  return upload;
}

const mendButtons = (error, again) =>
  MENDS.flatMap(({ pattern, meaning }) =>
    Array.from(error.message.matchAll(pattern), ([text, value]) =>
      h("button", { onclick: () => again({ [text.split("=")[0]]: value }) }, meaning(value)),
    ),
  );

/** Calls `again` with the options that the user has changed. */
function optionsForm(options, again, note = "") {
  const texts = OPTIONS.map(({ name }) => listOf(options[name]).join("; "));
  const controls = OPTIONS.map(({ choices }, i) =>
    choices
      ? select([["", "Automatic"], ...choices.map((choice) => [choice, choice])], texts[i])
      : h("input", { value: texts[i] }),
  );
  function onsubmit(event) {
    event.preventDefault();
    const changes = OPTIONS.flatMap(({ name, repeats }, i) => {
      const { value } = controls[i];
      const values = (repeats ? value.split(";") : [value]).map((part) => part.trim());
      return value === texts[i] ? [] : [[name, values.filter(Boolean)]];
    });
    again(Object.fromEntries(changes));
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
        h("button", "Read again"),
        h("small", `Separate several values with semicolons. ${note}`),
      ),
    ),
  );
}

const pickNote = (datasets) =>
  datasets.every(({ id }) => files.has(id))
    ? ""
    : `You will be asked for the ${datasets.length > 1 ? "files" : "file"} again.`;

/** It shows the options of `shown`, and a change goes to all the datasets. */
export const readingOptions = (shown, datasets, upload) =>
  optionsForm(
    shown.options,
    (changes) => upload.reread(datasets, (options) => ({ ...options, ...changes })),
    pickNote(datasets),
  );

export const isDoubtful = (column) => column.suspect_value !== null || column.stray !== null;

/** What training would refuse or misread, as questions. `matters` picks the columns to ask about. */
export function doubts(datasets, upload, matters = (_column) => true) {
  const columns = datasets.flatMap((dataset) => dataset.columns).filter(matters);
  const answer = (label, change) =>
    h("button", { onclick: () => upload.reread(datasets, change) }, label);
  const adding = (name, value) => (options) => ({
    ...options,
    [name]: [...listOf(options[name]), value],
  });
  const question = (title, text, ...answers) =>
    message("warning", title, text, h("div.row", answers, h("small", pickNote(datasets))));
  const suspects = Map.groupBy(
    columns.filter((column) => column.suspect_value != null),
    (column) => column.suspect_value,
  );
  const longForm = datasets[0].understood.long_form;
  return [
    longForm &&
      question(
        "Is each row one reading?",
        `“${longForm.tag_column}” seems to say what was measured, and “${longForm.value_column}” its value.`,
        answer("Make a column of each tag", (options) => ({ ...options, ...longForm })),
      ),
    Array.from(suspects, ([value, holders]) =>
      question(
        `Does ${value} mark a missing reading?`,
        `It stands out from the other values of ${listing([...new Set(holders.map(nameOf))])}.`,
        answer("Yes, it marks missing readings", adding("missing", value)),
        answer("No, it is a real reading", adding("real", value)),
      ),
    ),
    columns
      .filter((column) => column.stray)
      .slice(0, 3)
      .map(({ name, stray }) =>
        question(
          `What is “${stray.value}” in ${name}?`,
          `It is in row ${stray.row}, among numbers. If it is a slip, correct the file and drop it here again.`,
          answer("It marks a missing reading", adding("missing", stray.value)),
          answer("The column holds categories", adding("text", name)),
        ),
      ),
  ];
}

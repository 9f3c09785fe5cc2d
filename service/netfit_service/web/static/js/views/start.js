// The first page: take a file, or the example.

import { exampleFile } from "../example.js";
import { get } from "../service/api.js";
import { h } from "../ui/dom.js";
import { pickFiles } from "../ui/fields.js";
import { loading } from "../ui/messages.js";
import { card } from "../ui/parts.js";
import { modelTable } from "./lists.js";
import { datasetsAddress, newData, uploader } from "./upload.js";

const EXAMPLE_SECONDS = 10;

export function startView({ signal }) {
  const upload = newData(signal);
  const example = uploader(
    (datasets) => location.assign(`${datasetsAddress(datasets)}?seconds=${EXAMPLE_SECONDS}`),
    signal,
  );
  return h(
    "div.stack.start",
    h(
      "div.welcome",
      h("h1", "Fit a model to your measurements"),
      h(
        "p",
        "Pick the columns to predict. netfit finds a small neural network for them, shows how well it fits, and serves its predictions.",
      ),
    ),
    h(
      "div.empty.drop",
      h("h2", "Drop data files here"),
      h(
        "p",
        "CSV or other text, Excel, MATLAB, NumPy, Parquet or JSON, with one row for each sample or time step. Several files are recordings for one model.",
      ),
      h(
        "div.row",
        h(
          "button.primary",
          { onclick: async () => upload.send(await pickFiles()) },
          "Choose files",
        ),
        h("button", { onclick: () => example.send([exampleFile()]) }, "Try a simulated motor"),
      ),
    ),
    upload,
    example,
    loading("Loading models…", async () => {
      const { items } = await get("models", { query: { limit: 5 }, signal });
      return (
        items.length > 0 &&
        card(
          "Latest models",
          { actions: h("a", { href: "#/models" }, "All models") },
          modelTable(items),
        )
      );
    }),
  );
}

// Links to what may have been deleted.

import { get, nullIfGone, path } from "../service/api.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { datasetTitle } from "../ui/wording.js";

const MOST_LINKS = 8;

/** The resource, or null if it is gone or there is no id. */
export const lookUp = async (kind, id, signal) =>
  id ? get(path`${kind}/${id}`, { signal }).catch(nullIfGone) : null;

export async function datasetLinks(ids, signal) {
  const found = await Promise.all(
    ids.slice(0, MOST_LINKS).map((id) => lookUp("datasets", id, signal)),
  );
  const links = found.map((dataset, i) => [
    i > 0 && ", ",
    dataset
      ? h("a", { href: path`#/datasets/${dataset.id}` }, datasetTitle(dataset))
      : "a deleted dataset",
  ]);
  return [links, ids.length > MOST_LINKS && ` and ${count(ids.length - MOST_LINKS, "other")}`];
}

// Deleting a dataset, a job or a model, once the user has confirmed it.

import { path, remove } from "../service/api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { action } from "../ui/messages.js";

const CONSEQUENCES = {
  datasets: "Models that were trained on it stay, but can no longer be plotted against it.",
  jobs: "Its history and leaderboard go. Its model stays.",
  models:
    "Its weights go for good. If it is the latest version, its name falls back to the one before.",
};

export function deleteButton(kind, id, title, errors) {
  const onclick = action(errors, async () => {
    if (!(await ask(`Delete ${title}?`, h("button.danger", "Delete"), h("p", CONSEQUENCES[kind]))))
      return;
    await remove(path`${kind}/${id}`);
    location.replace(`#/${kind}`);
  });
  return h("button", { onclick }, "Delete");
}

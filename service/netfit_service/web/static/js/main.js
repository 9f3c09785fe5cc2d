// Shows the view that the address names.

import { askForKey, storedKey } from "./service/key.js";
import { fill, h } from "./ui/dom.js";
import { problem, waiting } from "./ui/messages.js";
import { empty } from "./ui/parts.js";
import { datasetView } from "./views/dataset.js";
import { jobView } from "./views/job.js";
import { listView } from "./views/lists.js";
import { modelView } from "./views/model.js";
import { startView } from "./views/start.js";

const ITEM_VIEWS = new Map([
  ["datasets", datasetView],
  ["jobs", jobView],
  ["models", modelView],
]);
const [main] = document.getElementsByTagName("main");
const keyButton = /** @type {HTMLButtonElement} */ (document.getElementById("change-key"));
let visit = new AbortController();

function chooseView(kind, id) {
  if (!kind) return startView;
  const itemView = ITEM_VIEWS.get(kind);
  if (!itemView) return () => empty("No such page", "Check the address.", home());
  return id ? itemView : listView;
}

const home = () => h("a.button", { href: "#/" }, "Go to the start");

/** A view gets `signal`, which aborts when the user leaves it. */
async function show() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [path, query] = location.hash.slice(2).split("?");
  const [kind, id] = path.split("/");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${kind}` ? "page" : null;
  }
  fill(main, waiting("Loading…"));
  let content;
  try {
    const place = { kind, id: id && decodeURIComponent(id), query: new URLSearchParams(query) };
    content = await chooseView(kind, id)({ ...place, signal });
  } catch (error) {
    const again = h("button", { onclick: show }, "Try again");
    content = problem(error, h("div.row", again, home()));
  }
  if (signal.aborted) return;
  fill(main, content);
  const title = kind && main.querySelector("h1")?.textContent;
  document.title = title ? `${title} · netfit` : "netfit";
  keyButton.hidden = !storedKey();
}

keyButton.onclick = async () => (await askForKey()) && show();
addEventListener("hashchange", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  main.focus();
  scrollTo(0, 0);
  show();
});
show();

// Questions that must be answered first.

import { h } from "./dom.js";

/** Whether the user pressed `button`, and not Cancel or Escape. */
export function ask(title, button, content) {
  button.value = "yes";
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h("form.stack", { method: "dialog" }, h("h2", title), content, h("div.row", cancel, button)),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

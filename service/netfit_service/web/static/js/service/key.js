// The API key, which is kept until the tab closes.

import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { field } from "../ui/fields.js";
import { message } from "../ui/messages.js";

const ITEM = "netfit-api-key";
/** @type {Promise<boolean> | null} */
let question = null;

export const storedKey = () => sessionStorage.getItem(ITEM);

/** Whether a key was given. Requests that are refused together share one question. */
export function askForKey({ refused = false } = {}) {
  question ??= prompt(refused).finally(() => {
    question = null;
  });
  return question;
}

async function prompt(refused) {
  const input = h("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "off",
  });
  const given = await ask("This service needs its API key", h("button.primary", "Use this key"), [
    refused && message("problem", "That key was not accepted."),
    field("API key", input, "The service’s NETFIT_API_KEY. It is kept until you close this tab."),
  ]);
  if (given) sessionStorage.setItem(ITEM, input.value.trim());
  return given;
}

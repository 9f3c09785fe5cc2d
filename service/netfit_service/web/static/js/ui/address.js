// What belongs to one place in the browser's history, and so outlives a reload or going Back.

/** Changes the address's query, without showing the view again. */
export function remember(name, value) {
  const [path, text] = location.hash.split("?");
  const query = new URLSearchParams(text);
  query.set(name, value);
  history.replaceState(history.state, "", `${path}?${query}`);
}

/** Shows another address in this place, with the same draft. */
export function replaceView(address) {
  history.replaceState(history.state, "", address);
  dispatchEvent(new Event("hashchange"));
}

/** The saved `values` of this place's form, if any, and `save(values)`. */
export function draft() {
  // Browsers limit how often the history may change, so it holds only the key.
  if (!history.state) history.replaceState(`netfit-draft-${Math.random()}`, "");
  const key = history.state;
  return {
    values: JSON.parse(sessionStorage.getItem(key) ?? "null"),
    save: (values) => sessionStorage.setItem(key, JSON.stringify(values)),
  };
}

// Calls to the service's public routes.

import { askForKey, storedKey } from "./key.js";

/** An error reply, or with status 0, no reply at all. */
export class Problem extends Error {
  constructor({ status, detail, errors = [] }) {
    super(detail);
    this.status = status;
    /** @type {{pointer: string, detail: string, span?: number[]}[]} */
    this.errors = errors;
  }
}

/** A template tag that escapes each value as one segment of a path. */
export const path = (texts, ...values) => String.raw(texts, ...values.map(encodeURIComponent));

export const absolute = (route) => new URL(`v1/${route}`, document.baseURI);

/** `query` is anything that URLSearchParams takes. Asks for the key when the service does. */
export async function send(method, route, options = {}) {
  const { query, json, body = json && JSON.stringify(json), headers, signal } = options;
  const url = absolute(route);
  url.search = new URLSearchParams(query).toString();
  const key = storedKey();
  const allHeaders = { ...headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const reply = await fetch(url, { method, body, headers: allHeaders, signal }).catch(() => {
    signal?.throwIfAborted();
    const detail = "Check that `netfit serve` is running and that this machine can reach it.";
    throw new Problem({ status: 0, detail });
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && (storedKey() !== key || (await askForKey({ refused: !!key })))) {
    return send(method, route, options);
  }
  const details = await reply.json().catch(() => ({}));
  throw new Problem({
    detail: `The reply had the status ${reply.status}.`,
    ...details,
    status: reply.status,
  });
}

/** A seed may be too large for a number, and then keeps its digits for JSON.stringify. */
export const parse = (text) =>
  JSON.parse(text, (key, value, context) =>
    key === "seed" && value > Number.MAX_SAFE_INTEGER && context?.source
      ? JSON.rawJSON(context.source)
      : value,
  );

const asJson =
  (method) =>
  async (route, options = {}) =>
    parse(await (await send(method, route, options)).text());
export const get = asJson("GET");
export const post = asJson("POST");
export const put = asJson("PUT");
export const remove = (route, options = {}) => send("DELETE", route, options);

/** For `.catch`: something that has been deleted becomes null. */
export function nullIfGone(error) {
  if (error.status !== 404) throw error;
  return null;
}

/** For a route's `binary` format: its JSON, with each series as a Float64Array. */
export async function postForSeries(route, options) {
  const reply = await send("POST", route, { ...options, query: { format: "binary" } });
  const buffer = await reply.arrayBuffer();
  const size = buffer.byteLength - Number(reply.headers.get("Netfit-Json-Bytes"));
  const floats = new Float64Array(buffer, 0, size / 8);
  return JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, size)), (_key, value) =>
    Number.isInteger(value?.floats_to)
      ? floats.subarray(value.floats_from, value.floats_to)
      : value,
  );
}

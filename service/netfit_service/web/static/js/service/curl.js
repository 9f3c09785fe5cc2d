// The curl command for a request.

import { absolute } from "./api.js";
import { storedKey } from "./key.js";

const quote = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

const withoutNull = (_key, value) => value ?? undefined;

/** The key appears as a shell variable, so that the command is safe to pass on. */
export function curl(route, { query, json, file, output } = {}) {
  const url = absolute(route);
  url.search = new URLSearchParams(query);
  const lines = [
    `curl ${quote(url.href)}`,
    storedKey() && '-H "Authorization: Bearer $NETFIT_API_KEY"',
    json && `-d ${quote(JSON.stringify(json, withoutNull))}`,
    file && `--data-binary ${quote(`@${file}`)}`,
    output && `-o ${quote(output)}`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

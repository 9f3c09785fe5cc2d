// The curl command for a request.

import { absolute } from "./api.js";
import { storedKey } from "./key.js";

const quote = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

const withoutNull = (_key, value) => value ?? undefined;

/** The key appears as a shell variable, so that the command is safe to pass on. */
export function curl(route, options) {
  const { query, json, file, output } = options;
  const url = absolute(route);
  url.search = new URLSearchParams(query).toString();
  const lines = [
    `curl ${output ? "--fail" : "--fail-with-body"} ${quote(url.href)}`,
    storedKey() && '-H "Authorization: Bearer $NETFIT_API_KEY"',
    json && `-d ${quote(JSON.stringify(json, withoutNull))}`,
    file && `--data-binary ${quote(`@${file}`)}`,
    output && `-o ${quote(output)}`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

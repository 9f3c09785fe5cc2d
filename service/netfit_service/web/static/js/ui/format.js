// Numbers, times and names as people read them.

const minus = (text) => text.replaceAll("-", "−");

export function number(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e9)) {
    return minus(value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e"));
  }
  const precision =
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  // With no separator in four digits, a year looks like one.
  return minus((value || 0).toLocaleString("en", { ...precision, useGrouping: "min2" }));
}

/** With as many digits as it takes to tell apart values that differ by `step`. */
export function resolved(value, step) {
  const digits = Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(step)) + 2;
  return number(value, Math.min(Math.max(digits || 1, 1), 15));
}

export const percent = (share) =>
  Number.isFinite(share) ? minus(`${(100 * share).toFixed(1)}%`) : "–";

export const count = (amount, noun) =>
  `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

export const estimate = ({ value, stderr }) =>
  stderr
    ? `${resolved(value, stderr)} ± ${number(stderr, 2)}`
    : `${number(value)} ± ${stderr ?? "?"}`;

export const withUnit = (name, unit) => (unit ? `${name} (${unit})` : name);

export function duration(seconds) {
  if (seconds < 59.5) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(Math.round(seconds) / 60);
  if (minutes < 60) return `${minutes} min ${Math.round(seconds) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${number(size / 1000 ** power, 3)} ${["B", "kB", "MB", "GB"][power]}`;
}

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A time in a dataset, which is held as seconds since 1970 in UTC. */
export const timestamp = (seconds) =>
  new Date(seconds * 1000)
    .toISOString()
    .replace("T", " ")
    .replace(/(\.000)?Z/, "");

export function listing(names, most = 4) {
  if (names.length <= most) return names.join(", ");
  return `${names.slice(0, most - 1).join(", ")} and ${names.length - most + 1} more`;
}

/** Such as `0–3, 7`. */
export function runs(integers) {
  const groups = [];
  for (const value of integers.toSorted((a, b) => a - b)) {
    if (groups.at(-1)?.at(-1) === value - 1) groups.at(-1).push(value);
    else groups.push([value]);
  }
  return groups
    .map((group) => (group.length > 1 ? `${group[0]}–${group.at(-1)}` : group[0]))
    .join(", ");
}

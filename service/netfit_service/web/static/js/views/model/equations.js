// A model of equations: its fitted constants, what its `net` terms learned, and its text.

import { linePlot } from "../../plots/lines.js";
import { reader } from "../../plots/series.js";
import { h } from "../../ui/dom.js";
import { estimate, listing, number } from "../../ui/format.js";
import { card, fold, table } from "../../ui/parts.js";

const STANDARD_ERRORS = 2;

export function constantsCard({ parameters, initial_states: starts }) {
  const about =
    "With standard errors. A bar spans two of them each way, on a scale from 0 to twice the value.";
  const hasStarts = Object.keys(starts ?? {}).length > 0;
  return card(
    "Constants",
    { about },
    estimates("Constants", parameters),
    hasStarts && fold("Where the states started", estimates("First states", starts)),
  );
}

function estimates(label, byName) {
  const rows = Object.entries(byName).flatMap(([name, own]) =>
    own.by_sequence?.length > 1
      ? own.by_sequence.map((each, i) => ({ ...own, ...each, name: `${name}, recording ${i + 1}` }))
      : [{ ...own, name }],
  );
  const columns = [
    ["Name", (row) => [row.name, remark(row) && h("small", remark(row))], "name"],
    ["Estimate", estimate, "number"],
    ["Error bar", errorBar],
  ];
  return h("div.narrow", table(label, columns, rows));
}

function errorBar({ value, stderr }) {
  const share =
    stderr === null ? 1 : Math.min((STANDARD_ERRORS * stderr) / Math.abs(value), 1) || 0;
  return h(share < 1 ? "span.error-bar" : "span.error-bar.open", {
    style: { "--share": `${100 * share}%` },
  });
}

function remark({ stderr, at_bound: bound, confounded_with: others }) {
  if (bound) return `At its ${bound === "min" ? "lowest" : "highest"} allowed value`;
  if (others?.length) return `The data cannot tell it from ${listing(others)}`;
  return stderr === null && "The data does not tell it";
}

export function learnedCard({ learned }) {
  const plots = learned.flatMap(({ term, curves }) =>
    curves.map(({ argument, at, value, stderr, others }) => {
      const held = Object.entries(others).map(([name, level]) => `${name} = ${number(level)}`);
      const edge = (sign) =>
        value.map((own, i) => own + sign * STANDARD_ERRORS * (stderr?.[i] ?? NaN));
      return linePlot({
        title: held.length ? `${term} at ${listing(held)}` : term,
        series: [{ label: "Learned", tone: "predicted", width: 2 }],
        band: "Two standard errors",
        read: reader(at, [value], [edge(-1), edge(1)]),
        x: { label: argument },
      });
    }),
  );
  const about = "A clear shape suggests a term to write into the equations.";
  return card("What the net terms learned", { about }, h("div.pair", plots));
}

export function equationsText({ states, outputs, define, constants }) {
  const law = ([name, { rate, next }]) =>
    rate == null ? `next ${name} = ${next}` : `d${name}/dt = ${rate}`;
  const equals = (pair) => pair.join(" = ");
  const lines = [
    ...Object.entries({ ...constants, ...define }).map(equals),
    ...Object.entries(states).map(law),
    ...Object.entries(outputs).map(equals),
  ];
  return card("Equations", {}, h("pre.wraps", lines.join("\n")));
}

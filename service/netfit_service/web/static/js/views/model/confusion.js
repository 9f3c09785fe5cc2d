// A classifier's confusion matrix.

import { h } from "../../ui/dom.js";
import { number, percent } from "../../ui/format.js";
import { card, scrolling } from "../../ui/parts.js";

const MOST_NAMED_COLUMNS = 5;

const sum = (values) => values.reduce((total, value) => total + value, 0);

export function confusionCard({ classes, confusion_matrix: matrix }, about, scores) {
  if (!matrix) return card("Errors", { about }, scores);
  // Many classes go by number along the top, so that the whole matrix stays in sight.
  const isLarge = classes.length > MOST_NAMED_COLUMNS;
  const heads = classes.map((label, i) => (isLarge ? i + 1 : label));
  const cell = (rows, total, isRight) =>
    h(
      isRight ? "td.count.right" : "td.count",
      { style: { "--share": `${rows && 14 + (44 * rows) / total}%` } },
      number(rows),
    );
  return card(
    "Confusion matrix",
    { about },
    scores,
    scrolling(
      "Counts by true and predicted class",
      h(
        isLarge ? "table.confusion.large" : "table.confusion",
        h(
          "thead",
          h("tr", h("td"), h("th", { colspan: classes.length, scope: "colgroup" }, "Predicted")),
          h(
            "tr",
            ["True", ...heads].map((label) => h("th", { scope: "col" }, String(label))),
            h("th.shares", { scope: "col" }, "Recall"),
          ),
        ),
        h(
          "tbody",
          matrix.map((row, i) =>
            h(
              "tr",
              h("th", { scope: "row" }, isLarge && h("small", `${i + 1} `), String(classes[i])),
              row.map((rows, j) => cell(rows, sum(row), i === j)),
              h("td.muted.shares", percent(row[i] / sum(row))),
            ),
          ),
          h(
            "tr.shares",
            h("th", { scope: "row" }, "Precision"),
            classes.map((_, j) =>
              h("td.muted", percent(matrix[j][j] / sum(matrix.map((row) => row[j])))),
            ),
          ),
        ),
      ),
    ),
  );
}

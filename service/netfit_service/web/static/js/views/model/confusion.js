// A classifier's confusion matrix.

import { h } from "../../ui/dom.js";
import { number, percent } from "../../ui/format.js";
import { card, scrolling } from "../../ui/parts.js";

const sum = (values) => values.reduce((total, value) => total + value, 0);

export function confusionCard({ classes, confusion_matrix: matrix }, about, scores) {
  if (!matrix) return card("Errors", { about }, scores);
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
        "table.confusion",
        h(
          "thead",
          h("tr", h("td"), h("th", { colspan: classes.length, scope: "colgroup" }, "Predicted")),
          h(
            "tr",
            ["True", ...classes, "Recall"].map((label) => h("th", { scope: "col" }, String(label))),
          ),
        ),
        h(
          "tbody",
          matrix.map((row, i) =>
            h(
              "tr",
              h("th", { scope: "row" }, String(classes[i])),
              row.map((rows, j) => cell(rows, sum(row), i === j)),
              h("td.muted", percent(row[i] / sum(row))),
            ),
          ),
          h(
            "tr",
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

// The candidates of a search.

import { duration, number } from "../../ui/format.js";
import { badge, card, meter, prose, table } from "../../ui/parts.js";

export function leaderboard(job) {
  const best = Math.min(...job.leaderboard.map((row) => row.validation_error ?? Infinity));
  const about = job.choice
    ? prose(job.choice)
    : "Candidates are ranked by their error on held-out rows. A full bar is the best.";
  return card(
    "Leaderboard",
    { about },
    table(
      "Candidates",
      [
        ["Candidate", (row) => row.candidate, "prose"],
        [
          "Held-out error",
          (row) => [
            number(row.validation_error, 3),
            meter(row.validation_error === null ? 0 : best / row.validation_error),
          ],
          "number",
        ],
        ["Weights", (row) => number(row.weights), "number minor"],
        ["Iterations", (row) => number(row.iterations), "number minor"],
        ["Time", (row) => duration(row.seconds), "number minor"],
        ["Status", (row) => badge(row.status)],
      ],
      job.leaderboard,
    ),
  );
}

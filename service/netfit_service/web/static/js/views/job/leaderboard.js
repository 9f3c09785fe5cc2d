// The candidates of a search.

import { duration, number } from "../../ui/format.js";
import { badge, card, meter, prose, table } from "../../ui/parts.js";
import { bestError, heldOutError, measureLabel } from "./measure.js";

const wasNotRun = ({ status, trials }) => status === "dropped" && !trials;

/** `unit` is the target's. */
export function leaderboard(job, unit) {
  const best = bestError(job);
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
          `Held out: ${measureLabel(job.leaderboard[0].measure, unit)}`,
          (row) => [number(heldOutError(row), 3), meter(best / (heldOutError(row) ?? Infinity))],
          "number",
        ],
        ["Weights", (row) => number(row.weights), "number minor"],
        ["Iterations", (row) => number(row.iterations), "number minor"],
        ["Time", (row) => duration(row.seconds), "number minor"],
        ["Status", (row) => badge(wasNotRun(row) ? "not run" : row.status, row.status)],
      ],
      job.leaderboard,
    ),
  );
}

// A job, live: its progress, its error curve and its search's leaderboard.

import { get, path, post } from "../service/api.js";
import { curl } from "../service/curl.js";
import { followJob } from "../service/events.js";
import { fill, h } from "../ui/dom.js";
import { count, duration, moment, number } from "../ui/format.js";
import { action, message, problem } from "../ui/messages.js";
import { badge, card, command, facts, figures, fold, heading, notes } from "../ui/parts.js";
import { mapping, nameOf, NETWORK_TYPES, STOP_REASONS } from "../ui/wording.js";
import { deleteButton } from "./deletion.js";
import { errorCurve } from "./job/curve.js";
import { leaderboard } from "./job/leaderboard.js";
import { headline } from "./scores.js";

const TICK_MS = 250;

/** With `then=model` in the query, success leads on to the model. */
export async function jobView({ id, query, signal }) {
  let job = await get(path`jobs/${id}`, { signal });
  let latest = job.progress;
  const isSearch = job.request.network.type === "auto" || !!job.request.search;
  const [status, actions] = [h("span", { role: "status" }), h("div.row")];
  const [errors, outage, state, progress, board, details] = Array.from({ length: 6 }, () =>
    h("div.stack"),
  );
  const curve = errorCurve(isSearch);
  const cancel = h(
    "button",
    { onclick: action(errors, () => post(path`jobs/${id}/cancel`)) },
    "Cancel",
  );
  let arrived = performance.now();

  function showJob() {
    fill(status, badge(job.status));
    cancel.textContent = job.cancel_requested ? "Cancelling…" : "Cancel";
    if (job.ended_at) {
      fill(
        actions,
        deleteButton("jobs", id, `the job ${nameOf(job)}`, errors),
        job.model && h("a.button.primary", { href: path`#/models/${job.model}` }, "Open the model"),
      );
    }
    fill(state, stateMessage(job));
    const scrolled = board.querySelector(".scrolls")?.scrollTop;
    fill(board, job.leaderboard.length > 0 && leaderboard(job))
      .querySelector(".scrolls")
      ?.scrollTo(0, scrolled);
    if (job.ended_at || !details.firstChild) fill(details, requestCard(job));
    if (job.ended_at && !latest) fill(curve, h("p.muted", "The job ended before its first step."));
    showProgress();
  }

  function showProgress() {
    const sinceEntry =
      job.status === "running" && !job.waiting ? (performance.now() - arrived) / 1000 : 0;
    const seconds =
      job.ended_at && job.started_at
        ? (new Date(job.ended_at) - new Date(job.started_at)) / 1000
        : (latest?.seconds ?? 0) + sinceEntry;
    fill(progress, progressFigures(job, latest, seconds, isSearch));
  }

  function onEntry(position, entry) {
    if (entry.seconds >= (latest?.seconds ?? 0)) [latest, arrived] = [entry, performance.now()];
    curve.add(position, entry);
  }

  const timer = setInterval(
    () => (signal.aborted || job.ended_at ? clearInterval(timer) : showProgress()),
    TICK_MS,
  );
  const onOutage = (isOut) =>
    fill(
      outage,
      isOut &&
        message(
          "warning",
          "The connection was lost",
          "Trying again. The job does not depend on this page.",
        ),
    );
  const onJob = (changed) => {
    if (changed.status !== job.status || job.waiting) arrived = performance.now();
    job = changed;
    showJob();
  };
  followJob(id, { onJob, onEntry, onOutage, signal }).then(
    () => {
      if (signal.aborted || !query.has("then")) return;
      history.replaceState(null, "", path`#/jobs/${id}`);
      if (job.status === "succeeded") location.hash = path`#/models/${job.model}`;
    },
    (error) => fill(errors, problem(error)),
  );

  fill(actions, cancel);
  showJob();
  const about = `${mapping(job.request.inputs, job.request.targets)} · ${job.dynamic ? "dynamic" : "static"} · ${moment(job.created_at)}`;
  const curveAbout = `The error of the scaled targets, for the best ${isSearch ? "candidate" : "run"} so far.`;
  return [
    heading(`Training ${nameOf(job)}`, { beside: status, about, actions }),
    errors,
    outage,
    state,
    card("Progress", { about: curveAbout }, progress, curve),
    board,
    details,
  ];
}

function stateMessage(job) {
  if (job.error) return message("problem", "Training failed", job.error);
  if (job.status === "cancelled") {
    const kept = "The best weights so far are kept as a model, which takes no version of the name.";
    return message(
      "note",
      "Training was cancelled",
      job.model ? kept : "It had no weights to keep yet.",
    );
  }
  return job.waiting && message("note", "Waiting", job.waiting);
}

function progressFigures(job, entry, seconds, isSearch) {
  const { max_seconds: mostSeconds, max_iterations: mostIterations } = job.request.training;
  const spent = Math.max(
    mostSeconds ? seconds / mostSeconds : 0,
    isSearch ? 0 : entry?.iteration / mostIterations || 0,
  );
  return [
    figures(
      ["Time", duration(seconds), !job.ended_at && mostSeconds && `of ${duration(mostSeconds)}`],
      isSearch
        ? ["Candidates", number(job.leaderboard.length)]
        : ["Iteration", number(entry?.iteration), `of ${number(mostIterations)}`],
      ["Training error", number(entry?.error, 3)],
      entry?.validation_error != null && ["Validation error", number(entry.validation_error, 3)],
      !job.ended_at && !isSearch && entry?.stage && ["Stage", entry.stage],
    ),
    !job.ended_at &&
      h("progress", { value: Math.min(spent, 1), "aria-label": "Share of the limit spent" }),
  ];
}

function requestCard(job) {
  const { request } = job;
  const leftOut = job.left_out.map(
    ({ column, rows, reason }) => `Left out ${column ?? count(rows, "row")}: ${reason}`,
  );
  const datasets = request.data.datasets.map((id, i) => [
    i > 0 && ", ",
    h("a", { href: path`#/datasets/${id}` }, nameOf({ id })),
  ]);
  return card(
    "Details",
    {},
    facts(
      ["Network", NETWORK_TYPES[request.network.type]],
      ["Data", datasets.length ? datasets : "Sent with the request"],
      ["Ended because", STOP_REASONS[job.stop_reason]],
      ["Result", job.metrics && headline(job.metrics)],
      ["Job id", h("code", job.id)],
    ),
    notes([...leftOut, ...job.notes]),
    datasets.length > 0 &&
      fold(
        "The request as a curl command, with every default filled in",
        command(curl("jobs", { json: request })),
      ),
  );
}

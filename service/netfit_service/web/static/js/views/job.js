// A job, live: its progress, its error curve and its search's leaderboard.

import { get, path, post } from "../service/api.js";
import { curl } from "../service/curl.js";
import { followJob } from "../service/events.js";
import { fill, h } from "../ui/dom.js";
import { duration, moment, number } from "../ui/format.js";
import { action, loading, message, problem } from "../ui/messages.js";
import { badge, card, command, facts, figures, fold, heading, notes } from "../ui/parts.js";
import { leftOutText, mapping, NETWORK_TYPES, nameOf, STOP_REASONS } from "../ui/wording.js";
import { deleteButton } from "./deletion.js";
import { errorCurve } from "./job/curve.js";
import { leaderboard } from "./job/leaderboard.js";
import { bestError, errorsOf, measureLabel, stageKind } from "./job/measure.js";
import { datasetLinks, lookUp } from "./links.js";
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
  const dataset = await lookUp("datasets", job.request.data.datasets[0], signal);
  const unit = dataset?.columns.find(({ name }) => name === job.request.targets[0])?.unit;
  const curve = errorCurve(isSearch, unit);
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
        loading("", () => modelButton(job, signal)),
      );
    }
    fill(state, stateMessage(job));
    const scrolled = board.querySelector(".scrolls")?.scrollTop ?? 0;
    fill(board, job.leaderboard.length > 0 && leaderboard(job, unit))
      .querySelector(".scrolls")
      ?.scrollTo(0, scrolled);
    if (job.ended_at || !details.firstChild)
      fill(
        details,
        loading("Loading…", () => requestCard(job, signal)),
      );
    if (job.ended_at && !latest)
      fill(curve, h("p.muted", `It ended within its first ${isSearch ? "round" : "step"}.`));
    showProgress();
  }

  function showProgress() {
    const isRunning = job.status === "running" && !job.waiting;
    const since = isRunning ? (performance.now() - arrived) / 1000 : 0;
    const seconds = Math.max(job.seconds + since, latest?.seconds ?? 0);
    fill(progress, progressFigures(job, latest, seconds, { isSearch, unit }));
  }

  function onEntry(position, entry) {
    if (entry.seconds >= (latest?.seconds ?? 0)) latest = entry;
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
    [job, latest, arrived] = [changed, changed.progress ?? latest, performance.now()];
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
  const curveAbout = isSearch
    ? `The error of the best candidate so far. It ranks them on rows${job.dynamic ? " and at a lead" : ""} of the search’s own, so it is not the error to expect.`
    : "The error of the best run so far.";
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

async function modelButton(job, signal) {
  if (!(await lookUp("models", job.model, signal)))
    return job.model && h("span.muted", "Its model was deleted");
  return h("a.button.primary", { href: path`#/models/${job.model}` }, "Open the model");
}

function progressFigures(job, entry, seconds, { isSearch, unit }) {
  const [training, heldOut] = isSearch ? [null, bestError(job)] : errorsOf(entry ?? {});
  const error = (label, value) =>
    Number.isFinite(value) && [
      `${label}: ${measureLabel((job.leaderboard[0] ?? entry)?.measure, unit)}`,
      number(value, 3),
    ];
  const { max_seconds: mostSeconds, max_iterations: mostIterations } = job.request.training;
  const spent = Math.max(
    mostSeconds ? seconds / mostSeconds : 0,
    isSearch ? 0 : entry?.iteration / mostIterations || 0,
  );
  return [
    figures(
      ["Time", duration(seconds), !job.ended_at && mostSeconds && `of ${duration(mostSeconds)}`],
      isSearch
        ? ["Candidates", number(job.leaderboard.filter(({ trials }) => trials).length)]
        : ["Iteration", number(entry?.iteration), `of ${number(mostIterations)}`],
      error("Training", training),
      error(isSearch ? "Best held out" : "Held out", heldOut),
      stageKind(entry) && ["Errors are", stageKind(entry).label],
    ),
    !job.ended_at &&
      h("progress", { value: Math.min(spent, 1), "aria-label": "Share of the limit spent" }),
  ];
}

async function requestCard(job, signal) {
  const { request } = job;
  const { datasets } = request.data;
  return card(
    "Details",
    {},
    facts(
      ["Model", NETWORK_TYPES[request.network.type]],
      ["Data", datasets.length ? await datasetLinks(datasets, signal) : "Sent with the request"],
      ["Ended because", STOP_REASONS[job.stop_reason]],
      ["Result", job.metrics && headline(job.metrics)],
      ["Job id", h("code", job.id)],
    ),
    notes([...job.left_out.map(leftOutText), ...job.notes]),
    datasets.length > 0 &&
      fold(
        "The request as a curl command, with every default filled in",
        command(curl("jobs", { json: request })),
      ),
  );
}

// A job's server-sent events. EventSource cannot send the API key, so they are read with fetch.

import { parse, path, send } from "./api.js";

const RETRY_MS = 2000;

/** Calls `onJob` and `onEntry` until the job ends, and `onOutage` with true or false. */
export async function followJob(id, { onJob, onEntry, onOutage, signal }) {
  let lastId = -1;
  while (!signal.aborted) {
    try {
      const headers = { "Last-Event-ID": lastId };
      const reply = await send("GET", path`jobs/${id}/events`, {
        query: { job: true },
        headers,
        signal,
      });
      onOutage(false);
      for await (const { event, id: position, data } of events(reply)) {
        if (event) onJob(parse(data));
        else {
          lastId = Number(position);
          onEntry(lastId, parse(data));
        }
        if (event === "end") return;
      }
    } catch (error) {
      if (error.status >= 400 && error.status < 500) throw error;
    }
    onOutage(true);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function* events(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: ?(.*)/s, 2)));
      if (fields.data) yield fields;
    }
  }
}

import { colouredJson } from "./content.js";
import { make } from "./dom.js";
import { pause, retryDelay, send, Unanswered } from "./http.js";
import { post } from "./requests.js";

// Watches an event over a stream, which it opens again from its cursor when that breaks.

const MAX_SHOWN_EVENTS = 100;

/**
 * Shows each event as it comes, the latest first. It returns only if the server refuses.
 * @param {import("./requests.js").Item} item
 * @param {Record<string, unknown>} values
 * @param {import("./outcome.js").Outcome} outcome
 * @param {AbortSignal} signal
 * @returns {Promise<import("./http.js").Reply>}
 */
export async function watchEvent({ endpoint, name }, values, outcome, signal) {
  const list = make("div", { className: "events", role: "log" }, make("p", { className: "quiet" }, "Events from now on appear here."));
  /** @param {HTMLElement} element */
  const show = (element) => {
    list.prepend(element);
    list.children[MAX_SHOWN_EVENTS]?.remove();
  };
  /** @type {string | undefined} */
  let cursor;
  /** @type {import("./http.js").Reply["error"]} */
  let terminated;
  let failures = 0;
  /** @param {import("./http.js").Notification} notification */
  const onNotification = ({ method, params }) => {
    cursor = params.cursor ?? cursor;
    if (method === "notifications/events/active") {
      failures = 0;
      outcome.showWatching(list);
      if (params.truncated) show(make("p", { className: "notice warn" }, "Some events were lost here."));
    } else if (method === "notifications/events/event") {
      show(make("div", {}, make("p", { className: "rules" }, params.timestamp), make("pre", {}, colouredJson(params.data))));
    } else if (method === "notifications/events/terminated") {
      terminated = params.error;
    }
  };
  for (;;) {
    const request = post(endpoint, "events/stream", { name, arguments: values, cursor });
    const reply = await outcome.showRequest(request, send(request, signal, onNotification)).catch((error) => {
      if (cursor === undefined || !(error instanceof Unanswered)) throw error;
      return undefined;
    });
    const error = terminated ?? reply?.error;
    if (error && (cursor === undefined || error.code !== 503)) return { error };
    await pause(retryDelay(++failures), signal);
  }
}

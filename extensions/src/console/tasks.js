import { messageOf } from "./dom.js";
import { pause, query, retryDelay, RpcError, Unauthorized } from "./http.js";
import { post } from "./requests.js";

// Tasks: calls that go on at the server whether or not the page stays.

/**
 * @typedef {{ taskId: string, status: string } & Record<string, any>} Task
 *
 * @typedef {object} Following
 * @property {import("./requests.js").Endpoint} endpoint
 * @property {import("./outcome.js").Outcome} outcome
 * @property {(error: Unauthorized) => void} askForToken
 * @property {boolean} cancel Whether to ask the server to stop the task.
 */

/** The code with which `tasks/get` says that the caller has no such task. */
export const UNKNOWN_TASK = -32602;

/**
 * Follows a task to its end, and gives its last state. A request that fails says nothing about the
 * task, so this gives up only when the server no longer has it.
 * @param {Task} task
 * @param {Following} following
 * @param {AbortSignal} signal
 * @returns {Promise<Task>}
 */
export async function followTask(task, { endpoint, outcome, askForToken, cancel }, signal) {
  const { taskId } = task;
  let mustCancel = cancel;
  let hasAskedForToken = false;
  let failures = 0;
  /** @type {string | undefined} What went wrong in this round. */
  let failure;

  /** @type {(method: string, params?: object) => Promise<any>} Gives `undefined` after a failure. */
  const attempt = (method, params) =>
    query(post(endpoint, method, { taskId, ...params }), signal).catch((error) => {
      signal.throwIfAborted();
      if (method === "tasks/get" && error instanceof RpcError && error.code === UNKNOWN_TASK) throw error;
      if (error instanceof Unauthorized && !hasAskedForToken) {
        hasAskedForToken = true;
        askForToken(error);
      }
      failure ??= error instanceof Unauthorized ? "This needs a valid token." : messageOf(error);
    });
  const show = () => {
    const trouble = `${mustCancel ? "The task is not cancelled yet. " : ""}${failure} Trying again.`;
    outcome.showTask(failure === undefined ? task : { ...task, statusMessage: trouble });
  };

  outcome.showTask(cancel ? { ...task, statusMessage: "Cancelling…" } : task);
  for (;;) {
    failure = undefined;
    if (mustCancel && (await attempt("tasks/cancel"))) mustCancel = false;
    const latest = await attempt("tasks/get");
    task = latest ?? task;
    show();
    if (latest && task.status !== "working" && task.status !== "input_required") return task;
    for (const [key, { params }] of Object.entries(cancel ? {} : (latest?.inputRequests ?? {}))) {
      await attempt("tasks/update", { inputResponses: { [key]: await outcome.ask(key, params, signal) } });
      show();
    }
    failures = failure === undefined ? 0 : failures + 1;
    await pause(Math.max(task.pollIntervalMs ?? 1000, 100, retryDelay(failures)), signal);
  }
}

import { BASE } from "./catalog.js";
import { pause, query, Unanswered } from "./http.js";
import { post } from "./requests.js";

// Tasks: calls that go on at the server whether or not the page stays.

/**
 * @typedef {import("./requests.js").Item} Item
 * @typedef {{ taskId: string, status: string } & Record<string, any>} Task
 */

/** @type {(item: Item) => string} */
const storageKey = (item) => `task ${BASE} ${item.key}`;

/**
 * Keeps the id of a tool's latest task for a later visit, or forgets it.
 * @param {Item} item
 * @param {string | undefined} taskId
 */
export function rememberTask(item, taskId) {
  try {
    if (taskId) localStorage.setItem(storageKey(item), taskId);
    else localStorage.removeItem(storageKey(item));
  } catch {
    // A browser that stores nothing follows the task only while the page is open.
  }
}

/**
 * The tool's latest task, if the server still has it for this caller.
 * @param {Item} item
 * @param {AbortSignal} signal
 * @returns {Promise<Task | undefined>}
 */
export async function rememberedTask(item, signal) {
  try {
    const taskId = localStorage.getItem(storageKey(item));
    return taskId ? await query(post(item.endpoint, "tasks/get", { taskId }), signal) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Follows a task to its end, and gives its last state.
 * @param {Item} item
 * @param {Task} task
 * @param {import("./outcome.js").Outcome} outcome
 * @param {AbortSignal} signal
 * @param {boolean} cancel Whether to ask the server to stop it first.
 * @returns {Promise<Task>}
 */
export async function followTask({ endpoint }, task, outcome, signal, cancel = false) {
  const { taskId } = task;
  /** @type {(method: string, params?: object) => Promise<any>} */
  const request = (method, params) => query(post(endpoint, method, { taskId, ...params }), signal);
  outcome.showTask(task);
  if (cancel) await request("tasks/cancel");
  for (;;) {
    try {
      task = await request("tasks/get");
      outcome.showTask(task);
      if (task.status !== "working" && task.status !== "input_required") return task;
      for (const [key, { params }] of Object.entries(cancel ? {} : (task.inputRequests ?? {}))) {
        await request("tasks/update", { inputResponses: { [key]: await outcome.ask(key, params, signal) } });
      }
    } catch (error) {
      if (!(error instanceof Unanswered) || signal.aborted) throw error;
      outcome.showTask({ ...task, statusMessage: `${error.message} Trying again.` });
    }
    await pause(Math.max(task.pollIntervalMs ?? 1000, 100), signal);
  }
}

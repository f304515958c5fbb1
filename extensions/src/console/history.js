import { BASE } from "./catalog.js";
import { pause, query, retryDelay, RpcError, Unauthorized } from "./http.js";
import { post } from "./requests.js";

// The ids of a tool's tasks, kept for a later visit. Several callers may use one browser, and it
// stores nothing about a token, so only the server can say whose an id is.

/** @typedef {import("./requests.js").Item} Item */

/** Each caller usually has one. */
const MAX_TASK_IDS = 10;

/** The codes with which the server says that it cannot answer now: an internal error, and 503. */
const TEMPORARY_ERRORS = [-32603, 503];

/** @type {(item: Item) => string} */
const storageKey = (item) => `task ${BASE} ${item.key}`;

/**
 * @param {Item} item
 * @returns {string[]} The latest comes first.
 */
function storedTaskIds(item) {
  try {
    return localStorage.getItem(storageKey(item))?.split("\n") ?? [];
  } catch {
    return [];
  }
}

/**
 * Stores the id of a caller's new task in place of their earlier one. Either may be missing.
 * @param {Item} item
 * @param {string | undefined} earlier
 * @param {string | undefined} taskId
 */
export function replaceTaskId(item, earlier, taskId) {
  const others = storedTaskIds(item).filter((id) => id !== earlier && id !== taskId);
  const ids = (taskId ? [taskId, ...others] : others).slice(0, MAX_TASK_IDS);
  try {
    if (ids.length > 0) localStorage.setItem(storageKey(item), ids.join("\n"));
    else localStorage.removeItem(storageKey(item));
  } catch {
    // A browser that stores nothing follows the task only while the page is open.
  }
}

/**
 * The latest of the tool's tasks that the server has for this caller. It waits out an outage.
 * @param {Item} item
 * @param {AbortSignal} signal
 * @returns {Promise<import("./tasks.js").Task | undefined>}
 */
export async function findLatestTask(item, signal) {
  for (const taskId of storedTaskIds(item)) {
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        return await query(post(item.endpoint, "tasks/get", { taskId }), signal);
      } catch (error) {
        if (error instanceof Unauthorized || (error instanceof RpcError && !TEMPORARY_ERRORS.includes(error.code))) break;
        await pause(retryDelay(failures), signal).catch(() => {});
      }
    }
  }
  return undefined;
}

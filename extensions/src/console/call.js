import { appFrame } from "./app.js";
import { contentOf } from "./content.js";
import { make, messageOf } from "./dom.js";
import { watchEvent } from "./events.js";
import { withUploads } from "./files.js";
import { RpcError, send, Unanswered, Unauthorized } from "./http.js";
import { Outcome } from "./outcome.js";
import { callOf, isReadOnly } from "./requests.js";
import { followTask, UNKNOWN_TASK } from "./tasks.js";

/**
 * @typedef {import("./requests.js").Item} Item
 * @typedef {import("./tasks.js").Task} Task
 * @typedef {object} Page What a call needs from the page around it.
 * @property {() => string} token
 * @property {(domain: string) => Item[]} itemsIn
 * @property {(error: Unauthorized) => void} askForToken
 * @property {() => void} recheckProblem After a result, what the page says of the server may be out of date.
 * @property {() => void} showMarks
 */

/** One call from its first request to its result, through any questions and any task. */
export class Call {
  #item;
  #page;
  #values;
  #onAccepted;
  #work = new AbortController();
  /** @type {Task | undefined} */
  task;
  isRunning = true;
  status = "";

  /**
   * @param {Item} item
   * @param {Record<string, unknown>} values
   * @param {Page} page
   * @param {() => void} onChange
   * @param {(taskId: string | undefined) => void} onAccepted Hears that the call became a task, or
   *   succeeded without one.
   */
  constructor(item, values, page, onChange, onAccepted) {
    this.#onAccepted = onAccepted;
    this.#item = item;
    this.#values = values;
    this.#page = page;
    this.outcome = new Outcome((status) => {
      this.status = status;
      onChange();
    });
  }

  start() {
    const isEvent = this.#item.kind === "event";
    this.#run((signal) => (isEvent ? watchEvent(this.#item, this.#values, this.outcome, signal) : this.#converse(signal)));
  }

  /** @param {Task} task */
  follow(task, cancel = false) {
    this.#run((signal) => this.#follow(task, cancel, signal));
  }

  cancel() {
    if (!this.isRunning) return;
    if (this.task) return this.follow(this.task, true);
    const wasSent = this.status === "Running";
    this.leave();
    if (this.#item.kind === "event") return this.#end("Stopped", "warn", ...this.outcome.content());
    this.#end("Cancelled", "warn", ...(wasSent ? this.#doubt() : []));
  }

  /** Stops listening. An ordinary call ends with that, and a task goes on. */
  leave() {
    this.#work.abort();
  }

  /** @param {(signal: AbortSignal) => Promise<import("./http.js").Reply>} work */
  async #run(work) {
    this.leave();
    this.#work = new AbortController();
    const { signal } = this.#work;
    try {
      const reply = await work(signal);
      signal.throwIfAborted();
      this.#finish(reply, signal);
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
  }

  /**
   * Sends the call, and sends it again with the answers for as long as the server asks questions.
   * @param {AbortSignal} signal
   * @returns {Promise<import("./http.js").Reply>}
   */
  async #converse(signal) {
    const { outcome } = this;
    this.#values = await withUploads(this.#item, this.#values, (note) => outcome.showNotification(note), signal);
    let resumption = {};
    for (;;) {
      const request = callOf(this.#item, this.#values, resumption);
      const reply = await outcome.showRequest(request, send(request, signal, (note) => outcome.showNotification(note)));
      const { resultType, inputRequests = {}, requestState } = reply.result ?? {};
      if (resultType === "task") {
        this.#onAccepted(reply.result.taskId);
        return this.#follow(reply.result, false, signal);
      }
      if (resultType !== "input_required") return reply;
      const answers = [];
      for (const [key, { params }] of Object.entries(inputRequests)) {
        answers.push([key, await outcome.ask(key, params, signal)]);
      }
      resumption = { inputResponses: Object.fromEntries(answers), requestState };
    }
  }

  /**
   * @param {Task} task
   * @param {boolean} cancel
   * @param {AbortSignal} signal
   * @returns {Promise<import("./http.js").Reply>} It has neither field if the task was cancelled.
   */
  async #follow(task, cancel, signal) {
    this.task = task;
    const following = { endpoint: this.#item.endpoint, outcome: this.outcome, askForToken: this.#page.askForToken, cancel };
    const { result, error } = await followTask(task, following, signal);
    return { result, error };
  }

  /**
   * @param {import("./http.js").Reply} reply
   * @param {AbortSignal} signal
   */
  #finish(reply, signal) {
    const { result, error } = reply;
    if (!result && !error) return this.#end("Cancelled", "warn");
    this.outcome.showReply(reply);
    if (result) this.#page.recheckProblem();
    if (error) return this.#end(this.task ? "Failed" : "Refused", "bad", make("pre", {}, error.message));
    if (result.isError) return this.#end("Tool error", "bad", ...contentOf(result));
    if (!this.task) this.#onAccepted(undefined);
    this.#end("OK", "good", ...contentOf(result));

    const tool = this.#item;
    if (!tool._meta?.ui?.resourceUri) return;
    const log = this.outcome.log.bind(this.outcome);
    appFrame({ tool, values: this.#values, result, siblings: () => this.#page.itemsIn(tool.domain), log }, signal).then(
      (app) => this.outcome.showApp(app),
      (error) => log(make("span", { className: "mistake" }, `The app cannot be shown. ${messageOf(error)}`)),
    );
  }

  /** @param {unknown} error */
  #fail(error) {
    if (error instanceof Unauthorized) {
      this.#end("Refused", "bad", make("p", {}, "This needs a valid token."));
      this.#page.askForToken(error);
    } else if (error instanceof RpcError && error.code === UNKNOWN_TASK) {
      this.#end("Task not found", "warn", make("p", {}, error.message));
    } else {
      this.#end("Failed", "bad", make("p", {}, messageOf(error)), ...(error instanceof Unanswered ? this.#doubt() : []));
    }
  }

  /** A warning for a call that has no reply, unless it changes nothing. */
  #doubt() {
    if (isReadOnly(this.#item)) return [];
    return [make("p", { className: "notice warn" }, "The call may have run. Check before you call again.")];
  }

  /**
   * @param {string} status
   * @param {string} tone
   * @param {...HTMLElement} content
   */
  #end(status, tone, ...content) {
    this.isRunning = false;
    this.outcome.end(status, tone, ...content);
  }
}

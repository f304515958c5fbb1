import { appFrame } from "./app.js";
import { contentOf } from "./content.js";
import { make, messageOf } from "./dom.js";
import { send, Unanswered, Unauthorized } from "./http.js";
import { Outcome } from "./outcome.js";
import { callOf } from "./requests.js";
import { followTask, rememberTask } from "./tasks.js";

/**
 * @typedef {import("./requests.js").Item} Item
 * @typedef {import("./tasks.js").Task} Task
 * @typedef {object} Page What a call needs from the page around it.
 * @property {() => string} token
 * @property {(domain: string) => Item[]} itemsIn
 * @property {(error: Unauthorized) => void} askForToken
 * @property {() => void} showMarks
 */

/** One call from its first request to its result, through any questions and any task. */
export class Call {
  #item;
  #page;
  #values;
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
   */
  constructor(item, values, page, onChange) {
    this.#item = item;
    this.#values = values;
    this.#page = page;
    this.outcome = new Outcome((status) => {
      this.status = status;
      onChange();
    });
  }

  start() {
    rememberTask(this.#item, undefined);
    this.#run((signal) => this.#converse(signal));
  }

  /** @param {Task} task */
  follow(task, cancel = false) {
    this.task = task;
    this.#run((signal) => followTask(this.#item, task, this.outcome, signal, cancel).then(replyOf));
  }

  cancel() {
    if (!this.isRunning) return;
    if (this.task) return this.follow(this.task, true);
    const wasSent = this.status === "Running";
    this.leave();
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
    let resumption = {};
    for (;;) {
      const request = callOf(this.#item, this.#values, resumption);
      const reply = await outcome.showRequest(request, send(request, signal, (note) => outcome.showNotification(note)));
      const { resultType, inputRequests = {}, requestState } = reply.result ?? {};
      if (resultType === "task") {
        this.task = reply.result;
        rememberTask(this.#item, reply.result.taskId);
        return replyOf(await followTask(this.#item, reply.result, outcome, signal));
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
   * @param {import("./http.js").Reply} reply
   * @param {AbortSignal} signal
   */
  #finish(reply, signal) {
    const { result, error } = reply;
    if (!result && !error) return this.#end("Cancelled", "warn");
    this.outcome.showReply(reply);
    if (error) return this.#end(this.task ? "Failed" : "Refused", "bad", make("pre", {}, error.message));
    if (result.isError) return this.#end("Tool error", "bad", ...contentOf(result));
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
    } else {
      this.#end("Failed", "bad", make("p", {}, messageOf(error)), ...(error instanceof Unanswered ? this.#doubt() : []));
    }
  }

  /** A warning for a call that has no reply, unless it changes nothing. */
  #doubt() {
    const { kind, annotations } = this.#item;
    if (kind !== "tool" || annotations?.readOnlyHint) return [];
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

/**
 * @param {Task} task One that has ended. If it was cancelled, it has neither field.
 * @returns {import("./http.js").Reply}
 */
function replyOf({ result, error }) {
  return { result, error };
}

import { colouredJson } from "./content.js";
import { asCurl } from "./curl.js";
import { badge, find, make } from "./dom.js";
import { plain, sameJson } from "./json.js";
import { ask } from "./question.js";

/** The cards that show one call: its status, progress, questions, result and `curl` command. */
export class Outcome {
  #onStatus;
  /** The milliseconds that the call's requests took, without those spent on answering. */
  #elapsed = 0;
  /** @type {Map<string, { schema: unknown, answer: import("./question.js").Answer }>} */
  #answered = new Map();

  /** @param {(status: string) => void} onStatus */
  constructor(onStatus) {
    this.#onStatus = onStatus;
    const template = find(document, "#outcome", HTMLTemplateElement);
    this.element = find(document.importNode(template.content, true), ".outcome", HTMLElement);
    this.#part(".copy").onclick = () => this.#copy();
  }

  /**
   * Shows a request and its clock for as long as `work` takes.
   * @template T
   * @param {import("./http.js").Post} request
   * @param {Promise<T>} work
   * @returns {Promise<T>}
   */
  async showRequest(request, work) {
    this.#setStatus("Running", "");
    this.#setContent();
    this.#setProgress("");
    this.#part(".curl").hidden = false;
    this.#part(".curl pre").textContent = asCurl(request);
    this.#part(".curl .rules").hidden = !request.token;
    this.#part(".copy").textContent = "Copy";

    const start = performance.now() - this.#elapsed;
    const tick = () => this.#setTime(performance.now() - start);
    const clock = setInterval(tick, 100);
    try {
      return await work;
    } finally {
      clearInterval(clock);
      tick();
    }
  }

  /** @param {import("./tasks.js").Task} task */
  showTask({ taskId, status, statusMessage = "", createdAt, lastUpdatedAt }) {
    const isOver = status !== "working" && status !== "input_required";
    this.#setTime((isOver ? Date.parse(lastUpdatedAt) : Date.now()) - Date.parse(createdAt));
    this.#setProgress(statusMessage);
    if (this.#part(".status").textContent === "Task running") return;
    this.#setStatus("Task running", "");
    const note = "This task goes on if you leave or close the page. Open the tool again to see how it ends.";
    this.#setContent(make("p", { className: "quiet" }, note), make("p", { className: "rules" }, `Task ${taskId}`));
  }

  /** @param {HTMLElement} list It grows for as long as the event is watched. */
  showWatching(list) {
    this.#setStatus("Watching", "good");
    this.#part(".progress").hidden = true;
    this.#setContent(list);
  }

  content() {
    return [...this.#part(".result").children].filter((child) => child instanceof HTMLElement);
  }

  /** @param {import("./http.js").Notification} notification */
  showNotification({ method, params }) {
    if (method === "notifications/progress") {
      const { progress, total, message } = params;
      const count = total ? `${plain(progress)} of ${plain(total)}` : plain(progress);
      this.#setProgress(message ? `${count} · ${message}` : count, total && +plain(progress) / +plain(total));
    } else if (method === "notifications/message") {
      this.log(`${params.level}: ${plain(params.data)}`);
    }
  }

  /** @param {...(Node | string)} parts */
  log(...parts) {
    this.#part(".log").hidden = false;
    this.#part(".log pre").append(...parts, "\n");
    if (parts.some((part) => part instanceof Node)) this.#part(".log").setAttribute("open", "");
  }

  /**
   * @param {string} key
   * @param {import("./question.js").Question} question
   * @param {AbortSignal} signal
   * @returns {Promise<import("./question.js").Answer>}
   */
  async ask(key, question, signal) {
    this.#setStatus("Waiting for you", "warn");
    this.#part(".progress").hidden = true;
    const earlier = this.#answered.get(key);
    // The message of a question that comes again may have gained the reason.
    const refused = sameJson(earlier?.schema, question.requestedSchema) ? earlier?.answer : undefined;
    const answer = await ask(this.#part(".result"), question, refused, signal);
    this.#answered.set(key, { schema: question.requestedSchema, answer });
    return answer;
  }

  /** @param {object} reply */
  showReply(reply) {
    this.#part(".reply").hidden = false;
    this.#part(".reply pre").replaceChildren(colouredJson(reply));
  }

  /**
   * Puts an app in front of the result, which is then what the model would see.
   * @param {HTMLElement} app
   */
  showApp(app) {
    const result = this.#part(".result");
    const forModel = make("details", {}, make("summary", {}, "What the model sees"));
    result.replaceWith(app, forModel);
    forModel.append(result);
  }

  /**
   * @param {string} status
   * @param {string} tone
   * @param {...HTMLElement} content
   */
  end(status, tone, ...content) {
    this.#part(".progress").hidden = true;
    this.#setContent(...content);
    this.#setStatus(status, tone);
  }

  /**
   * @param {string} selector
   * @returns {HTMLElement}
   */
  #part(selector) {
    return find(this.element, selector, HTMLElement);
  }

  /** @param {...HTMLElement} content */
  #setContent(...content) {
    const result = this.#part(".result");
    // The keyboard's focus would go with a question's form.
    if (result.contains(document.activeElement)) this.#part("h3").focus({ preventScroll: true });
    result.replaceChildren(...content);
  }

  /**
   * @param {string} status
   * @param {string} tone
   */
  #setStatus(status, tone) {
    this.#part(".status").replaceChildren(badge(status, tone));
    this.#part(".status").scrollIntoView({ block: "nearest" });
    this.#onStatus(status);
  }

  /**
   * @param {string} text
   * @param {number} [fraction]
   */
  #setProgress(text, fraction) {
    this.#part(".progress").hidden = false;
    this.#part(".progress span").textContent = text;
    if (Number.isFinite(fraction)) this.#part("progress").setAttribute("value", String(fraction));
    else this.#part("progress").removeAttribute("value");
  }

  /** @param {number} ms */
  #setTime(ms) {
    this.#elapsed = ms;
    this.#part(".time").textContent = ms < 999.5 ? `${Math.max(1, Math.round(ms))} ms` : `${(ms / 1000).toFixed(1)} s`;
  }

  async #copy() {
    const command = this.#part(".curl pre");
    try {
      await navigator.clipboard.writeText(command.textContent ?? "");
      this.#part(".copy").textContent = "Copied";
    } catch {
      // Over plain HTTP, only localhost has a clipboard.
      getSelection()?.selectAllChildren(command);
      this.#part(".copy").textContent = "Selected";
    }
  }
}

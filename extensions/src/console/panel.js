import { Call } from "./call.js";
import { badge, find, make, prose, smallButton } from "./dom.js";
import { Editor } from "./editor.js";
import { findLatestTask, replaceTaskId } from "./history.js";
import { isReadOnly } from "./requests.js";

/** @typedef {import("./requests.js").Item} Item */

const VERBS = { tool: "Call", prompt: "Get", resource: "Read", event: "Watch" };

/** One item: its description, its arguments and its latest call, which goes on out of sight. */
export class Panel {
  #item;
  #page;
  #editor;
  /** @type {Call | undefined} */
  #call;
  #endedUnseen = false;
  #taskSearch = new AbortController();
  /** @type {string | undefined} The stored id that is known to be this caller's. */
  #taskId;

  /**
   * @param {Item} item
   * @param {import("./call.js").Page} page
   */
  constructor(item, page) {
    this.#item = item;
    this.#page = page;
    const template = find(document, "#panel", HTMLTemplateElement);
    this.element = find(document.importNode(template.content, true), "article", HTMLElement);
    this.#editor = new Editor(this.#part(".arguments"), item);
    this.#part(".call").textContent = VERBS[item.kind];
    this.#part(".cancel").onclick = () => this.#call?.cancel();
    this.#part(".arguments").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#start();
    });
    this.#show(undefined);
  }

  /**
   * Takes the item as the server has it now, as the panel comes into sight.
   * @param {Item} item
   */
  async open(item) {
    this.#item = item;
    this.#endedUnseen = false;
    this.#describe();
    this.#showExamples();
    this.#part(".arguments").toggleAttribute("data-read-only", isReadOnly(item));
    this.#editor.update(item);
    if (this.#call) return;
    this.#taskSearch.abort();
    this.#taskSearch = new AbortController();
    const { signal } = this.#taskSearch;
    const task = await findLatestTask(item, signal);
    if (!task || signal.aborted) return;
    this.#taskId ??= task.taskId;
    if (!this.#call) this.#begin({}).follow(task);
  }

  /** Removes all that the server said to a caller who has gone, and keeps what was typed. */
  clear() {
    this.#taskSearch.abort();
    this.#taskId = undefined;
    this.#editor.forgetSuggestions();
    this.#show(undefined);
  }

  /** What the list says about the call. */
  mark() {
    if (this.#call?.isRunning) return this.#call.status === "Waiting for you" ? "asks you" : "running";
    return this.#endedUnseen ? "ended" : "";
  }

  focus() {
    this.#part("h2").focus();
  }

  submit() {
    const question = this.element.querySelector("form.question");
    if (question instanceof HTMLFormElement) question.requestSubmit();
    else this.#start();
  }

  /** A task may hold an hour's work, so only its button cancels it. */
  escape() {
    if (!this.#call?.task) this.#call?.cancel();
  }

  /**
   * @param {string} selector
   * @returns {HTMLElement}
   */
  #part(selector) {
    return find(this.element, selector, HTMLElement);
  }

  #describe() {
    const { kind, name, uri = "", domain, description, annotations = {}, deprecated, enabled, _meta } = this.#item;
    const badges = [
      domain && badge(domain, "domain"),
      kind !== "tool" && badge(kind),
      annotations.readOnlyHint && badge("read-only"),
      annotations.idempotentHint && badge("idempotent"),
      annotations.openWorldHint && badge("open world"),
      annotations.destructiveHint && badge("destructive", "bad"),
      _meta?.ui?.resourceUri && badge("app"),
      _meta?.ui?.visibility?.includes("model") === false && badge("for apps only"),
      deprecated && badge("deprecated", "warn"),
      !enabled && badge("disabled", "warn"),
    ];
    this.#part("h2").textContent = name;
    this.#part(".badges").replaceChildren(...badges.filter((item) => item instanceof Node));
    this.#part(".uri").textContent = uri;
    this.#part(".description").replaceChildren(...prose(description));
  }

  /** A button only fills in the form, since the tool may be a write. */
  #showExamples() {
    const { examples = [] } = this.#item;
    const buttons = examples.map((example) => smallButton(example.request, () => this.#editor.fill(example.arguments)));
    this.#part(".examples").replaceChildren(make("span", { className: "quiet" }, "Examples"), ...buttons);
    this.#part(".examples").hidden = buttons.length === 0;
  }

  #start() {
    const values = !this.#call?.isRunning && this.#editor.values();
    if (values) this.#begin(values).start();
  }

  /**
   * @param {Record<string, unknown>} values
   * @returns {Call}
   */
  #begin(values) {
    // A token that has just been typed counts, though its lists have yet to come.
    const item = { ...this.#item, endpoint: { ...this.#item.endpoint, token: this.#page.token() } };
    /** @param {string | undefined} taskId */
    const storeTaskId = (taskId) => {
      replaceTaskId(item, this.#taskId, taskId);
      this.#taskId = taskId;
    };
    const call = new Call(item, values, this.#page, () => this.#showState(), storeTaskId);
    this.#show(call);
    return call;
  }

  /** @param {Call | undefined} call */
  #show(call) {
    this.#call?.leave();
    this.#call = call;
    const { kind } = this.#item;
    const text = `${VERBS[kind]} the ${kind} to see ${kind === "event" ? "it when it happens" : "its result"}.`;
    const hint = make("p", { className: "outcome card idle quiet" }, text);
    if (this.#part(".outcome").contains(document.activeElement)) this.#part(".call").focus();
    this.#part(".outcome").replaceWith(call?.outcome.element ?? hint);
    this.#showState();
  }

  #showState() {
    const isRunning = this.#call?.isRunning ?? false;
    this.#endedUnseen = Boolean(this.#call) && !isRunning && !this.element.checkVisibility();
    if (!isRunning && document.activeElement === this.#part(".cancel")) this.#part(".call").focus();
    // Not `disabled`, which would take the keyboard's focus away.
    this.#part(".call").ariaDisabled = String(isRunning);
    this.#part(".cancel").hidden = !isRunning;
    this.#page.showMarks();
  }
}

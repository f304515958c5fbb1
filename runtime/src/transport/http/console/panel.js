import { callOf, send } from "./client.js";
import { asCurl } from "./curl.js";
import { badge, find, make, messageOf, prose } from "./dom.js";
import { fieldsOf, objectAsJson, readOrReport } from "./form.js";
import { plain, sameJson } from "./json.js";
import { ask, colouredJson, contentOf } from "./result.js";

/** @typedef {import("./client.js").Tool} Tool */

/** One tool: its description, its arguments and its latest call, which goes on out of sight. */
export class Panel {
  #tool;
  #token;
  #editor = fieldsOf({}, {});
  /** @type {AbortController | undefined} */
  #running;
  /** The milliseconds that the call's requests took, without those spent on answering. */
  #elapsed = 0;

  /**
   * @param {Tool} tool
   * @param {() => string} token
   */
  constructor(tool, token) {
    this.#tool = tool;
    this.#token = token;
    const template = find(document, "#panel", HTMLTemplateElement);
    this.element = find(document.importNode(template.content, true), "article", HTMLElement);
    this.#describe();
    this.#showForm({});

    this.#part(".arguments").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#call();
    });
    this.#part(".cancel").onclick = () => this.cancel();
    this.#part(".copy").onclick = () => this.#copy();
    this.#part(".show-form").onclick = () => this.#withArguments((values) => this.#showForm(values));
    this.#part(".show-json").onclick = () => this.#withArguments((values) => this.#showJson(values));
  }

  /**
   * Takes the tool as the server has it now, and keeps what was typed.
   * @param {Tool} tool
   */
  update(tool) {
    const changed = !sameJson(tool.inputSchema, this.#tool.inputSchema);
    this.#tool = tool;
    this.#describe();
    if (changed) this.#showForm(readOrReport(this.#editor) ?? {});
  }

  focus() {
    this.#part("h2").focus();
  }

  submit() {
    const question = this.element.querySelector("form.question");
    if (question instanceof HTMLFormElement) question.requestSubmit();
    else this.#call();
  }

  cancel() {
    this.#running?.abort();
  }

  /**
   * @param {string} selector
   * @returns {HTMLElement}
   */
  #part(selector) {
    return find(this.element, selector, HTMLElement);
  }

  #describe() {
    const { name, domain, description, annotations = {}, deprecated, enabled } = this.#tool;
    const badges = [
      badge(domain, "domain"),
      annotations.readOnlyHint && badge("read-only"),
      annotations.idempotentHint && badge("idempotent"),
      annotations.openWorldHint && badge("open world"),
      annotations.destructiveHint && badge("destructive", "bad"),
      deprecated && badge("deprecated", "warn"),
      !enabled && badge("disabled", "warn"),
    ];
    this.#part("h2").textContent = name;
    this.#part(".badges").replaceChildren(...badges.filter((item) => item instanceof Node));
    this.#part(".description").replaceChildren(...prose(description));
  }

  /** @param {(values: object) => void} use */
  #withArguments(use) {
    const values = readOrReport(this.#editor);
    if (values) use(values);
  }

  /** @param {object} values */
  #showForm(values) {
    const schema = this.#tool.inputSchema ?? {};
    const form = fieldsOf(schema, values);
    if (!holds(form, values)) {
      this.#showJson(values, "The form cannot show these arguments as they are, so they stay as JSON.");
    } else if (!this.#tool.enabled) {
      this.#show(form, "form", "This tool is disabled. Call it to learn what it needs.");
    } else {
      this.#show(form, "form", form.element.hasChildNodes() ? "" : "This tool names no arguments.");
    }
  }

  /** @param {object} values */
  #showJson(values, note = "") {
    this.#show(objectAsJson(values), "json", note);
  }

  /**
   * @param {import("./form.js").Control} editor
   * @param {"form" | "json"} mode
   * @param {string} note
   */
  #show(editor, mode, note) {
    this.#editor = editor;
    this.#part(".editor").replaceChildren(make("p", { className: "quiet" }, note), editor.element);
    this.#part(".show-form").ariaPressed = String(mode === "form");
    this.#part(".show-json").ariaPressed = String(mode === "json");
  }

  async #call() {
    const values = !this.#running && readOrReport(this.#editor);
    if (!values) return;
    const running = new AbortController();
    this.#setRunning(running);
    try {
      const { result, error } = await this.#converse(values, running.signal);
      if (error) this.#end("Refused", "bad", make("pre", {}, error.message));
      else if (result.isError) this.#end("Tool error", "bad", ...contentOf(result));
      else this.#end("OK", "good", ...contentOf(result));
    } catch (error) {
      if (running.signal.aborted) this.#end("Cancelled", "warn");
      else this.#end("Failed", "bad", make("pre", {}, messageOf(error)));
    }
  }

  /**
   * Sends the call, and sends it again with the answers for as long as the tool asks questions.
   * @param {object} values
   * @param {AbortSignal} signal
   * @returns {Promise<import("./client.js").Reply>}
   */
  async #converse(values, signal) {
    let resumption = {};
    for (;;) {
      const reply = await this.#round(callOf(this.#tool, { arguments: values, ...resumption }, this.#token()), signal);
      if (reply.result?.resultType !== "input_required") {
        this.#part(".reply").hidden = false;
        this.#part(".reply pre").replaceChildren(colouredJson(reply));
        return reply;
      }
      this.#setStatus("Waiting for you", "warn");
      const answers = [];
      for (const [key, { params }] of Object.entries(reply.result.inputRequests ?? {})) {
        answers.push([key, await ask(this.#part(".result"), params, signal)]);
      }
      resumption = { inputResponses: Object.fromEntries(answers), requestState: reply.result.requestState };
      this.#part(".call").focus();
    }
  }

  /**
   * @param {import("./client.js").Post} request
   * @param {AbortSignal} signal
   * @returns {Promise<import("./client.js").Reply>}
   */
  async #round(request, signal) {
    this.#setStatus("Running", "");
    this.#part(".result").replaceChildren();
    this.#part(".curl").hidden = false;
    this.#part(".curl pre").textContent = asCurl(request);
    this.#part(".copy").textContent = "Copy";
    this.#part(".progress").hidden = false;
    this.#part(".progress span").textContent = "";
    this.#part("progress").removeAttribute("value");

    const start = performance.now() - this.#elapsed;
    const tick = () => {
      this.#elapsed = performance.now() - start;
      this.#part(".time").textContent = duration(this.#elapsed);
    };
    const clock = setInterval(tick, 100);
    try {
      return await send(request, signal, (notice) => this.#notice(notice));
    } finally {
      clearInterval(clock);
      tick();
      this.#part(".progress").hidden = true;
    }
  }

  /** @param {import("./client.js").Notice} notice */
  #notice({ method, params }) {
    if (method === "notifications/progress") {
      const { progress, total, message } = params;
      const count = total ? `${plain(progress)} of ${plain(total)}` : plain(progress);
      if (total) find(this.element, "progress", HTMLProgressElement).value = +plain(progress) / +plain(total);
      this.#part(".progress span").textContent = message ? `${count} · ${message}` : count;
    } else if (method === "notifications/message") {
      this.#part(".log").hidden = false;
      this.#part(".log pre").append(`${params.level}: ${plain(params.data)}\n`);
    }
  }

  /** @param {AbortController | undefined} running */
  #setRunning(running) {
    this.#running = running;
    if (document.activeElement === this.#part(".cancel")) this.#part(".call").focus();
    // Not `disabled`, which would take the keyboard's focus away.
    this.#part(".call").ariaDisabled = String(Boolean(running));
    this.#part(".cancel").hidden = !running;
    if (!running) return;
    this.#elapsed = 0;
    this.#part(".time").textContent = "";
    this.#part(".log pre").textContent = "";
    this.#part(".log").hidden = true;
    this.#part(".reply").hidden = true;
  }

  /**
   * @param {string} status
   * @param {string} tone
   * @param {...HTMLElement} content
   */
  #end(status, tone, ...content) {
    this.#setRunning(undefined);
    this.#part(".result").replaceChildren(...content);
    this.#setStatus(status, tone);
  }

  /**
   * @param {string} status
   * @param {string} tone
   */
  #setStatus(status, tone) {
    this.#part(".status").replaceChildren(badge(status, tone));
    this.#part(".status").scrollIntoView({ block: "nearest" });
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

/**
 * Whether the form gives back each of the values that it was filled with.
 * @param {import("./form.js").Control} form
 * @param {object} values
 * @returns {boolean}
 */
function holds(form, values) {
  try {
    const shown = form.read();
    return Object.entries(values).every(([name, value]) => sameJson(shown[name], value));
  } catch {
    return false;
  }
}

/**
 * @param {number} ms
 * @returns {string}
 */
function duration(ms) {
  return ms < 999.5 ? `${Math.max(1, Math.round(ms))} ms` : `${(ms / 1000).toFixed(1)} s`;
}

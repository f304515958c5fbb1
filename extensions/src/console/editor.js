import { suggestIn } from "./completion.js";
import { find, make } from "./dom.js";
import { fieldsOf, readOrReport } from "./form.js";
import { jsonControl, Unreadable } from "./inputs.js";
import { isObject, own, sameJson } from "./json.js";

/** @typedef {import("./requests.js").Item} Item */

/** An item's arguments, as a form or as JSON. It leaves checking them to the server. */
export class Editor {
  #card;
  #item;
  #control = fieldsOf({}, {});
  #showsJson = false;

  /**
   * @param {HTMLElement} card
   * @param {Item} item
   */
  constructor(card, item) {
    this.#card = card;
    this.#item = item;
    this.#showForm({});
    find(card, ".show-form", HTMLElement).onclick = () => this.#withValues((values) => this.#showForm(values));
    find(card, ".show-json", HTMLElement).onclick = () => this.#withValues((values) => this.#showJson(values));
  }

  /**
   * Takes the item as the server has it now, and keeps what was typed.
   * @param {Item} item
   */
  update(item) {
    const changed = !sameJson(item.inputSchema, this.#item.inputSchema);
    this.#item = item;
    if (changed && !this.#showsJson) this.#showForm(this.#control.read("draft"));
  }

  /** The arguments, or `undefined` after pointing at what cannot be read. */
  values() {
    // The server could only call a URI with a gap in it unknown.
    return readOrReport(this.#control, this.#item.kind === "resource" ? "checked" : "json");
  }

  /**
   * Puts these arguments in place of what was typed.
   * @param {object} values
   */
  fill(values) {
    if (this.#showsJson) this.#showJson(values);
    else this.#showForm(values);
  }

  forgetSuggestions() {
    for (const place of this.#card.querySelectorAll(".suggestions")) place.replaceChildren();
  }

  /** @param {(values: object) => void} use */
  #withValues(use) {
    const values = readOrReport(this.#control, "json");
    if (values) use(values);
  }

  /** @param {object} values */
  #showForm(values) {
    const { kind, inputSchema, enabled, completes } = this.#item;
    const form = fieldsOf(inputSchema, values);
    if (!holds(form, values)) {
      return this.#showJson(values, "The form cannot show these arguments as they are, so they stay as JSON.");
    }
    if (completes) suggestIn(form, () => this.#item);
    const empty = form.element.hasChildNodes() ? "" : `This ${kind} names no arguments.`;
    this.#show(form, false, enabled ? empty : "This tool is disabled. Call it to learn what it needs.");
  }

  /** @param {object} values */
  #showJson(values, note = "") {
    const { element, read } = jsonControl({ type: "object" }, values);
    element.ariaLabel = "Arguments as JSON";
    element.classList.add("tall");
    const readObject = () => {
      const value = read("json") ?? {};
      if (isObject(value)) return value;
      throw new Unreadable(element, "The arguments must be a JSON object.");
    };
    this.#show({ element, read: readObject }, true, note);
  }

  /**
   * @param {import("./inputs.js").Control} control
   * @param {boolean} isJson
   * @param {string} note
   */
  #show(control, isJson, note) {
    this.#control = control;
    this.#showsJson = isJson;
    find(this.#card, ".editor", HTMLElement).replaceChildren(make("p", { className: "quiet" }, note), control.element);
    find(this.#card, ".show-form", HTMLElement).ariaPressed = String(!isJson);
    find(this.#card, ".show-json", HTMLElement).ariaPressed = String(isJson);
  }
}

/**
 * Whether the form gives back each of the values that it was filled with.
 * @param {import("./inputs.js").Control} form
 * @param {object} values
 * @returns {boolean}
 */
function holds(form, values) {
  /** @type {(shown: unknown) => boolean} */
  const hasAll = (shown) => Object.entries(values).every(([name, value]) => sameJson(own(shown, name), value));
  try {
    return hasAll(form.read("draft")) || hasAll(form.read("json"));
  } catch {
    return false;
  }
}

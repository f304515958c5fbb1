import { make, messageOf } from "./dom.js";
import { parseJson, plain, prettyJson, sameJson } from "./json.js";
import { choicesOf, linesOf } from "./rules.js";

// The controls that hold one value.

/**
 * @typedef {import("./requests.js").Schema} Schema
 *
 * @typedef {"draft" | "json" | "checked"} Reading How strictly to read: take anything, take what is
 *   JSON, or take only what keeps the schema's rules.
 *
 * @typedef {object} Control
 * @property {HTMLElement} element
 * @property {(reading: Reading) => any} read Gives `undefined` for a value that is left out, and
 *   throws `Unreadable`.
 */

/** What is typed in a control cannot be sent. */
export class Unreadable extends Error {
  /**
   * @param {HTMLElement} input
   * @param {string} message
   */
  constructor(input, message) {
    super(message);
    this.input = input;
  }
}

/** Half-typed text, on its way from one form to the next. */
class Draft {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  toJSON() {
    return this.text;
  }
}

/** @type {(schema: Schema) => string} */
const defaultOf = (schema) => (schema.default === undefined ? "" : `Default: ${plain(schema.default)}`);

/**
 * @param {Schema} schema
 * @param {boolean} required
 * @param {unknown} value
 * @returns {Control}
 */
export function choiceControl(schema, required, value) {
  const choices = choicesOf(schema) ?? [];
  const unset = make("option", { className: "unset" }, defaultOf(schema) || (required ? "Choose…" : "Not set"));
  const options = choices.map((choice) => make("option", {}, choice.title ?? plain(choice.const)));
  const element = make("select", {}, unset, ...options);
  element.selectedIndex = choices.findIndex((choice) => sameJson(choice.const, value)) + 1;
  return { element, read: () => choices[element.selectedIndex - 1]?.const };
}

/**
 * Always a text area, since a plain input would drop the line breaks of pasted text.
 * @param {Schema} schema
 * @param {boolean} required
 * @param {unknown} value
 * @returns {Control}
 */
export function textControl(schema, required, value) {
  const element = make("textarea", { spellcheck: false, autocapitalize: "off", placeholder: defaultOf(schema) });
  element.value = value instanceof Draft ? value.text : plain(value);
  const lines = linesOf(schema);
  const note = make("p", { className: "note", ariaLive: "polite" });
  /** @param {string} text */
  const showNote = (text) => {
    note.textContent = text;
    if (text) (element.closest(".row") ?? element).after(note);
    else note.remove();
  };
  const fitLines = () => (element.rows = Math.max(lines === "several" ? 2 : 1, element.value.split("\n").length));
  fitLines();
  element.addEventListener("input", () => {
    fitLines();
    showNote(lines !== "several" && element.value.endsWith("\n") ? "This text ends with a line break." : "");
  });
  element.addEventListener("keydown", (event) => {
    const isPlainEnter = event.key === "Enter" && !(event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing);
    if (!isPlainEnter || element.rows > 1) return;
    event.preventDefault();
    // The user may have meant a new line, and a write with half of its text cannot be taken back.
    if (lines === "one" || element.form?.hasAttribute("data-read-only")) element.form?.requestSubmit();
    else showNote("Press Ctrl+Enter to send, or Shift+Enter for a new line.");
  });
  return { element, read: (reading) => (element.value || (required && reading === "json") ? element.value : undefined) };
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {unknown} value
 * @returns {Control}
 */
export function numberControl(name, schema, value) {
  const element = make("input", { autocomplete: "off", placeholder: defaultOf(schema) });
  element.value = value instanceof Draft ? value.text : plain(value);
  return parsing(element, (text) => {
    const number = text.replace(/^\+(?=[\d.])/, "").replace(/^(-?)\./, "$10.");
    if (/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(number)) return parseJson(number);
    throw new Unreadable(element, `\`${name}\` must be a number, such as 1500 or -2.5.`);
  });
}

/**
 * @param {Schema} schema
 * @param {unknown} value
 * @returns {Control}
 */
export function jsonControl(schema, value) {
  const placeholder = schema.type === "object" ? 'JSON, such as {"name": "value"}' : defaultOf(schema) || "JSON";
  const element = make("textarea", { className: "code", spellcheck: false, autocapitalize: "off", placeholder });
  element.value = value instanceof Draft ? value.text : (prettyJson(value) ?? "");
  return parsing(element, (text) => {
    try {
      return parseJson(text);
    } catch (error) {
      throw new Unreadable(element, `This is not JSON: ${messageOf(error)}`);
    }
  });
}

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} element
 * @param {(text: string) => unknown} parse
 * @returns {Control}
 */
function parsing(element, parse) {
  /** @param {Reading} reading */
  const read = (reading) => {
    try {
      return element.value.trim() ? parse(element.value.trim()) : undefined;
    } catch (error) {
      if (reading === "draft") return new Draft(element.value);
      throw error;
    }
  };
  return { element, read };
}

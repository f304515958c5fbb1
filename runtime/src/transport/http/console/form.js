import { make, messageOf, prose, smallButton } from "./dom.js";
import { isObject, own, parseJson, plain, prettyJson, sameJson } from "./json.js";

// A form made from a JSON Schema. It only turns controls into JSON: checking is the server's job.

/**
 * @typedef {import("./client.js").Schema} Schema
 * @typedef {object} Control
 * @property {HTMLElement} element
 * @property {() => any} read Gives `undefined` for a value that is left out, and throws `Unreadable`.
 *
 * @typedef {Control & { element: HTMLInputElement | HTMLTextAreaElement }} Typed
 */

/** What is typed in a control stands for no JSON value. */
export class Unreadable extends Error {
  /**
   * @param {HTMLInputElement | HTMLTextAreaElement} input
   * @param {string} message
   */
  constructor(input, message) {
    super(message);
    this.input = input;
  }
}

/**
 * Reads a control, or gives `undefined` and points at what is wrong in it.
 * @param {Control} control
 * @returns {object | undefined}
 */
export function readOrReport(control) {
  try {
    return control.read();
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    const { input } = error;
    const clear = () => input.setCustomValidity("");
    input.setCustomValidity(error.message);
    input.reportValidity();
    input.addEventListener("input", clear, { once: true });
    input.addEventListener("blur", clear, { once: true });
    return undefined;
  }
}

/**
 * One field for each property of an object.
 * @param {Schema} schema
 * @param {unknown} values
 * @returns {Control}
 */
export function fieldsOf(schema, values) {
  const fields = Object.entries(schema.properties ?? {}).map(([name, property]) => ({
    name,
    ...field(name, property, schema.required?.includes(name) ?? false, own(values, name)),
  }));
  return {
    element: make("div", { className: "fields" }, ...fields.map(({ element }) => element)),
    read: () =>
      Object.fromEntries(fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined)),
  };
}

/**
 * A whole object, typed as JSON.
 * @param {object} values
 * @returns {Control}
 */
export function objectAsJson(values) {
  const { element, read } = jsonControl(values);
  element.ariaLabel = "Arguments as JSON";
  element.classList.add("tall");
  return {
    element,
    read() {
      const value = read() ?? {};
      if (isObject(value)) return value;
      throw new Unreadable(element, "The arguments must be a JSON object.");
    },
  };
}

let fieldCount = 0;

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 * @param {unknown} value
 * @returns {Control}
 */
function field(name, schema, required, value) {
  const { element, read } = controlOf(name, schema, required, value);
  const id = `field-${++fieldCount}`;
  const rules = rulesOf(schema);
  element.id = id;
  element.setAttribute("aria-labelledby", `${id}-name`);
  element.setAttribute("aria-describedby", `${id}-rules ${id}-help`);
  const head = make(
    "div",
    { className: "field-head" },
    make("label", { id: `${id}-name`, htmlFor: id }, name),
    make("span", { id: `${id}-rules`, className: "rules", title: rules }, rules),
    make("span", { className: "required" }, required ? "required" : ""),
  );
  if (required && element.role !== "group") element.ariaRequired = "true";
  const help = make("p", { id: `${id}-help`, className: "help" }, ...prose(schema.description ?? ""));
  return { element: make("div", { className: "field" }, head, help, element), read };
}

/**
 * The type and its bounds, in a few words.
 * @param {Schema} schema
 * @returns {string}
 */
function rulesOf(schema) {
  /** @type {(least: unknown, most: unknown, unit?: string) => string} */
  const range = (least, most, unit = "") => {
    if (least === undefined) return most === undefined ? "" : `at most ${plain(most)}${unit}`;
    if (most === undefined) return `at least ${plain(least)}${least === 1 ? unit.slice(0, -1) : unit}`;
    return `${plain(least)} to ${plain(most)}${unit}`;
  };
  const rules = [
    schema.format ?? (typeof schema.type === "string" ? schema.type : "JSON"),
    range(schema.minimum, schema.maximum),
    range(schema.minLength, schema.maxLength, " characters"),
    range(schema.minItems, schema.maxItems, " items"),
    schema.pattern,
  ];
  return rules.filter(Boolean).join(" · ");
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 * @param {unknown} value
 * @returns {Control}
 */
function controlOf(name, schema, required, value) {
  const placeholder = schema.default === undefined ? "" : `Default: ${plain(schema.default)}`;
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);
  if (choices) return choiceControl(choices, placeholder || (required ? "Choose…" : "Not set"), value);
  if (schema.type === "array" && isObject(schema.items) && !schema.prefixItems) {
    return listControl(name, schema, required, value);
  }
  if (schema.type === "object" && schema.properties && !schema.anyOf && !schema.oneOf) {
    return objectControl(name, schema, required, value);
  }
  const typed =
    schema.type === "string"
      ? textControl(required, value)
      : ["integer", "number"].includes(schema.type)
        ? numberControl(value)
        : jsonControl(value);
  typed.element.placeholder = placeholder;
  return typed;
}

/**
 * @param {unknown[]} choices
 * @param {string} unset
 * @param {unknown} value
 * @returns {Control}
 */
function choiceControl(choices, unset, value) {
  const options = choices.map((choice) => make("option", {}, plain(choice)));
  const element = make("select", {}, make("option", { className: "unset" }, unset), ...options);
  element.selectedIndex = choices.findIndex((choice) => sameJson(choice, value)) + 1;
  return { element, read: () => choices[element.selectedIndex - 1] };
}

/**
 * One line that grows, since a plain input would drop the line breaks of pasted text.
 * @param {boolean} required
 * @param {unknown} value
 * @returns {Typed}
 */
function textControl(required, value) {
  const element = make("textarea", { rows: 1, spellcheck: false, autocapitalize: "off", value: plain(value) });
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element.form?.requestSubmit();
  });
  return { element, read: () => (element.value || required ? element.value : undefined) };
}

/**
 * @param {unknown} value
 * @returns {Typed}
 */
function numberControl(value) {
  const element = make("input", { autocomplete: "off", value: plain(value) });
  const read = () => {
    const text = element.value.trim();
    if (!text) return undefined;
    const number = text.replace(/^\+(?=[\d.])/, "").replace(/^(-?)\./, "$10.");
    if (/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(number)) return parseJson(number);
    throw new Unreadable(element, "Write a number, such as 1500 or -2.5.");
  };
  return { element, read };
}

/**
 * @param {unknown} value
 * @returns {Typed}
 */
function jsonControl(value) {
  const text = prettyJson(value) ?? "";
  const element = make("textarea", { className: "code", rows: 2, spellcheck: false, value: text });
  const read = () => {
    try {
      return element.value.trim() ? parseJson(element.value.trim()) : undefined;
    } catch (error) {
      throw new Unreadable(element, `This is not JSON: ${messageOf(error)}`);
    }
  };
  return { element, read };
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 * @param {unknown} value
 * @returns {Control}
 */
function listControl(name, schema, required, value) {
  /** @type {Set<Control>} */
  const items = new Set();
  const add = smallButton("Add item", () => focusFirst(addItem(undefined)));
  add.ariaLabel = `Add item to ${name}`;
  const element = make("div", { className: "list", role: "group" }, add);

  /** @param {unknown} initial */
  function addItem(initial) {
    const item = controlOf(name, schema.items, true, initial);
    item.element.ariaLabel = `Item of ${name}`;
    const remove = smallButton("Remove", () => {
      items.delete(item);
      row.remove();
      add.focus();
    });
    remove.ariaLabel = `Remove item from ${name}`;
    const row = make("div", { className: "item" }, item.element, remove);
    items.add(item);
    add.before(row);
    return row;
  }

  const usual = required && schema.minItems ? [undefined] : [];
  for (const initial of Array.isArray(value) ? value : usual) addItem(initial);
  const read = () => {
    const values = [...items].map((item) => item.read()).filter((item) => item !== undefined);
    return values.length > 0 || required ? values : undefined;
  };
  return { element, read };
}

/**
 * An optional object is left out until the user asks for it.
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 * @param {unknown} value
 * @returns {Control}
 */
function objectControl(name, schema, required, value) {
  const fields = fieldsOf(schema, value);
  const element = make("div", { className: "object", role: "group" }, fields.element);
  if (!required) {
    const toggle = smallButton("", () => {
      include(!included());
      focusFirst(fields.element);
    });
    /** @param {boolean} wanted */
    const include = (wanted) => {
      fields.element.hidden = !wanted;
      toggle.textContent = wanted ? "Leave out" : "Fill in";
      toggle.ariaLabel = `${toggle.textContent} ${name}`;
    };
    include(value !== undefined);
    element.append(toggle);
  }
  const included = () => !fields.element.hidden;
  return { element, read: () => (included() ? fields.read() : undefined) };
}

/** @param {HTMLElement} container */
export function focusFirst(container) {
  const first = container.querySelector("input, textarea, select, button");
  if (first instanceof HTMLElement) first.focus();
}

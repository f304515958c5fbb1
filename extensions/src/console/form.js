import { focusFirst, make, prose, smallButton } from "./dom.js";
import { fileControl } from "./files.js";
import { choiceControl, jsonControl, numberControl, textControl, Unreadable } from "./inputs.js";
import { own } from "./json.js";
import { brokenRule, rulesOf, shapeOf } from "./rules.js";

// A form made from a JSON Schema.

/**
 * @typedef {import("./requests.js").Schema} Schema
 * @typedef {import("./inputs.js").Control} Control
 */

/**
 * Reads a control, or gives `undefined` and says under the field what is wrong in it.
 * @param {Control} control
 * @param {import("./inputs.js").Reading} reading
 * @returns {Record<string, unknown> | undefined}
 */
export function readOrReport(control, reading) {
  control.element.parentElement?.querySelector(".mistake")?.remove();
  try {
    return control.read(reading);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    const { input } = error;
    const note = make("p", { className: "mistake", role: "alert" }, ...prose(error.message));
    (input.closest(".row") ?? input).after(note);
    input.addEventListener("input", () => note.remove(), { once: true });
    if (input.role === "group") focusFirst(input);
    else input.focus();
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
    read(reading) {
      const entries = fields.map(({ name, read }) => [name, read(reading)]);
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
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
  element.id = id;
  element.dataset.name = name;
  element.setAttribute("aria-labelledby", `${id}-name`);
  element.setAttribute("aria-describedby", `${id}-rules ${id}-help`);
  const head = make(
    "div",
    { className: "field-head" },
    make("label", { id: `${id}-name`, htmlFor: id }, name),
    make("span", { id: `${id}-rules`, className: "rules", title: schema.pattern ?? "" }, rulesOf(schema)),
    make("span", { className: "required" }, required ? "required" : ""),
  );
  if (required && element.role !== "group") element.ariaRequired = "true";
  const help = make("p", { id: `${id}-help`, className: "help" }, ...prose(schema.description ?? schema.title ?? ""));
  return {
    element: make("div", { className: "field" }, head, help, element),
    read(reading) {
      const value = read(reading);
      if (reading !== "checked") return value;
      const broken = value === undefined ? required && "is required" : brokenRule(schema, value);
      if (broken) throw new Unreadable(element, `\`${name}\` ${broken}.`);
      return value;
    },
  };
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 * @param {unknown} value
 * @returns {Control}
 */
function controlOf(name, schema, required, value) {
  switch (shapeOf(schema)) {
    case "choice":
      return choiceControl(schema, required, value);
    case "file":
      return fileControl(schema, value);
    case "list":
      return listControl(name, schema, required, value);
    case "object":
      return objectControl(name, schema, required, value);
    case "text":
      return textControl(schema, required, value);
    case "number":
      return numberControl(name, schema, value);
    case "json":
      return jsonControl(schema, value);
  }
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 * @param {unknown} value
 * @returns {Control}
 */
function listControl(name, schema, required, value) {
  /** @type {Map<Control, (position: number) => void>} Each item, and how to number it. */
  const items = new Map();
  const renumber = () => [...items.values()].forEach((number, index) => number(index + 1));
  const add = smallButton(`Add to ${name}`, () => {
    const item = addItem(undefined);
    renumber();
    if (item.role === "group") focusFirst(item);
    else item.focus();
  });
  const element = make("div", { className: "list", role: "group" }, add);

  /** @param {unknown} initial */
  function addItem(initial) {
    const item = controlOf(name, { "x-accept": schema["x-accept"], ...schema.items }, true, initial);
    const label = make("span", { className: "number" });
    const remove = smallButton("Remove", () => {
      items.delete(item);
      whole.remove();
      renumber();
      add.focus();
    });
    // A group's fields take the whole width, under its number.
    const isGroup = item.element.role === "group";
    const row = make("div", { className: "row" }, label, ...(isGroup ? [] : [item.element]), remove);
    const whole = make("div", { className: "item" }, row, ...(isGroup ? [item.element] : []));
    items.set(item, (position) => {
      label.textContent = isGroup ? `${name} ${position}` : String(position);
      item.element.ariaLabel = `${name} ${position}`;
      remove.ariaLabel = `Remove ${name} ${position}`;
    });
    add.before(whole);
    return item.element;
  }

  const usual = required && schema.minItems ? [undefined] : [];
  for (const initial of Array.isArray(value) ? value : usual) addItem(initial);
  renumber();
  return {
    element,
    read(reading) {
      const values = [...items.keys()].map((item) => item.read(reading)).filter((item) => item !== undefined);
      return values.length > 0 || (required && reading !== "draft") ? values : undefined;
    },
  };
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
  return { element, read: (reading) => (included() ? fields.read(reading) : undefined) };
}

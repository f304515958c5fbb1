import { plain } from "./json.js";

// A schema's rules for one value, in words.

/** @typedef {import("./requests.js").Schema} Schema */

/** The bounds of Rust's wide integers, which tell a reader nothing. */
const TYPE_BOUNDS = /^-?(214748364[78]|4294967295|922337203685477580[78]|18446744073709551615)$/;

/** Text that may be longer than this may well have several lines. */
const LONGEST_LINE = 256;

/** Text that is allowed to be longer than this is a document, and no name or path. */
const MAX_SHORT_TEXT = 1024;

/**
 * The type and its bounds.
 * @param {Schema} schema
 * @returns {string}
 */
export function rulesOf(schema) {
  const rules = [
    typeOf(schema),
    range(schema.minimum, schema.maximum),
    range(schema.minLength, schema.maxLength, " characters"),
    range(schema.minItems, schema.maxItems, " items"),
    schema["x-max-size"] && `at most ${schema["x-max-size"]}`,
    schema["x-accept"],
    schema.pattern && !isUuid(schema) && "has a pattern",
  ];
  return rules.filter(Boolean).join(" · ");
}

/**
 * Which rule a value breaks, as the end of a sentence about its field.
 * @param {Schema} schema
 * @param {unknown} value
 * @returns {string | undefined}
 */
export function brokenRule(schema, value) {
  /** @type {(size: number, least?: number, most?: number, unit?: string) => string | undefined} */
  const outside = (size, least, most, unit) =>
    size < Number(plain(least ?? size)) || size > Number(plain(most ?? size))
      ? `must ${unit ? "have" : "be"} ${range(least, most, unit) || "nearer to zero"}`
      : undefined;
  if (Array.isArray(value)) return outside(value.length, schema.minItems, schema.maxItems, " items");
  if (typeof value === "string") {
    if (schema.pattern && matches(schema.pattern, value) === false) return `must match ${schema.pattern}`;
    return outside([...value].length, schema.minLength, schema.maxLength, " characters");
  }
  const number = Number(plain(value));
  if (schema.type === "integer" && !Number.isInteger(number)) return "must be a whole number";
  return outside(number, schema.minimum, schema.maximum);
}

/**
 * How many lines a text is likely to have.
 * @param {Schema} schema A string's.
 * @returns {"one" | "several" | "unknown"}
 */
export function linesOf(schema) {
  if (schema.format || schema.maxLength <= LONGEST_LINE || isUuid(schema)) return "one";
  return schema.maxLength > MAX_SHORT_TEXT ? "several" : "unknown";
}

/**
 * The values to choose from, with their titles.
 * @param {Schema} schema
 * @returns {{ const: unknown, title?: string }[] | undefined}
 */
export function choicesOf(schema) {
  /** @type {unknown[] | undefined} */
  const values = schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);
  if (values) return values.map((value, index) => ({ const: value, title: schema.enumNames?.[index] }));
  const variants = schema.oneOf ?? schema.anyOf;
  return variants?.every((/** @type {Schema} */ variant) => variant.const !== undefined) ? variants : undefined;
}

/**
 * The control that takes values of this schema.
 * @param {Schema} schema
 * @returns {"choice" | "file" | "list" | "object" | "text" | "number" | "json"}
 */
export function shapeOf(schema) {
  const { type, items } = schema;
  if (choicesOf(schema)) return "choice";
  if (schema["x-toolrack-file"]) return "file";
  if (type === "array" && typeof items === "object" && !Array.isArray(items) && !schema.prefixItems) return "list";
  if (type === "object" && schema.properties && !schema.anyOf && !schema.oneOf) return "object";
  if (type === "string") return "text";
  return type === "integer" || type === "number" ? "number" : "json";
}

/**
 * @param {Schema} schema
 * @returns {string}
 */
function typeOf(schema) {
  if (shapeOf(schema) === "file") return "file";
  if (shapeOf(schema) === "json") return typeof schema.type === "string" ? `JSON ${schema.type}` : "JSON";
  return isUuid(schema) ? "UUID" : (schema.format ?? (typeof schema.type === "string" ? schema.type : ""));
}

/**
 * @param {Schema} schema
 * @returns {boolean}
 */
function isUuid({ format, pattern }) {
  if (format === "uuid") return true;
  const sample = "123e4567-e89b-42d3-a456-426614174000";
  return Boolean(pattern && matches(pattern, sample) && !matches(pattern, sample.slice(1)));
}

/**
 * @param {string} pattern
 * @param {string} text
 * @returns {boolean | undefined} `undefined` if the browser cannot read the pattern.
 */
function matches(pattern, text) {
  try {
    return new RegExp(pattern, "u").test(text);
  } catch {
    return undefined;
  }
}

/**
 * @param {unknown} least
 * @param {unknown} most
 * @param {string} unit
 * @returns {string}
 */
function range(least, most, unit = "") {
  const [from, to] = [least, most].map((bound) => plain(bound).replace(TYPE_BOUNDS, ""));
  if (!from) return to && `at most ${to}${unit}`;
  if (!to) return `at least ${from}${from === "1" ? unit.slice(0, -1) : unit}`;
  return `${from} to ${to}${unit}`;
}

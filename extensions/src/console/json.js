// JSON whose numbers keep every digit: one that a double would change stays as its source text,
// which `JSON.stringify` writes back.

/** @typedef {{ rawJSON(text: string): object, isRawJSON(value: unknown): boolean }} RawJson */
const rawJson = /** @type {RawJson} */ (/** @type {unknown} */ (JSON));

export const keepsDigits = "rawJSON" in JSON;

/**
 * @param {string} text
 * @returns {any}
 */
export function parseJson(text) {
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const revive = (_key, value, context) =>
    typeof value === "number" && context?.source && context.source !== String(value)
      ? rawJson.rawJSON(context.source)
      : value;
  return JSON.parse(text, revive);
}

/**
 * @param {unknown} value
 * @returns {string}
 */
export function prettyJson(value) {
  return JSON.stringify(value, null, 2);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !rawJson.isRawJSON(value);
}

/**
 * A property that the object itself has: an argument may be named `constructor`.
 * @param {unknown} object
 * @param {string} key
 * @returns {unknown}
 */
export function own(object, key) {
  return isObject(object) && Object.hasOwn(object, key) ? object[key] : undefined;
}

/**
 * A string as it is, and any other value as JSON.
 * @param {unknown} value
 * @returns {string}
 */
export function plain(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/**
 * Whether two values are equal, in any order of keys.
 * @param {unknown} a
 * @param {unknown} b
 * @returns {boolean}
 */
export function sameJson(a, b) {
  /** @type {(key: string, value: unknown) => unknown} */
  const sorted = (_key, value) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([x], [y]) => (x < y ? -1 : 1))) : value;
  return JSON.stringify(a, sorted) === JSON.stringify(b, sorted);
}

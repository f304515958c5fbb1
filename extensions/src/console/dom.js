// Everything on the page is made of elements and text nodes; no string is ever parsed as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @template {Element} Kind
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => Kind} kind
 * @returns {Kind}
 */
export function find(root, selector, kind) {
  const element = root.querySelector(selector);
  if (!(element instanceof kind)) throw new Error(`The page has no ${selector}.`);
  return element;
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @returns {HTMLButtonElement}
 */
export function smallButton(label, onclick) {
  return make("button", { type: "button", className: "small", onclick }, label);
}

/**
 * @param {string} text
 * @param {string} tone
 * @returns {HTMLElement}
 */
export function badge(text, tone = "") {
  return make("span", { className: `badge ${tone}` }, text);
}

/**
 * A doc comment, with its wrapped lines joined and its `code` set apart.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
export function prose(text) {
  if (text.includes("```")) return [text];
  const parts = text.replace(/(?<=\S)\n(?=[\p{L}("])/gu, " ").split(/`([^`\n]+)`/);
  return parts.map((part, index) => (index % 2 ? make("code", {}, part) : part));
}

/**
 * @param {unknown} error
 * @returns {string}
 */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {HTMLElement} container */
export function focusFirst(container) {
  const first = container.querySelector("input, textarea, select, button, a");
  if (first instanceof HTMLElement) first.focus();
}

/**
 * A link that opens a new tab, unless the address is not a web page's.
 * @param {string} address
 * @param {string} label
 * @returns {HTMLAnchorElement | undefined}
 */
export function webLink(address, label) {
  const url = URL.parse(address);
  if (url?.protocol !== "https:" && url?.protocol !== "http:") return undefined;
  return make("a", { href: url.href, target: "_blank", rel: "noopener noreferrer" }, label);
}

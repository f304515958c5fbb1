import { make, prose } from "./dom.js";
import { fieldsOf, focusFirst, readOrReport } from "./form.js";
import { prettyJson } from "./json.js";

// What a tool sends back: its content, or a question.

/** Longer JSON is shown without colour, which would take an element for each value. */
const MOST_COLOURED = 200_000;

/**
 * @param {{ structuredContent?: unknown, content?: any[] }} result
 * @returns {HTMLElement[]}
 */
export function contentOf({ structuredContent, content = [] }) {
  // The text of a typed result is the same JSON again.
  if (structuredContent !== undefined) return [make("pre", {}, colouredJson(structuredContent))];
  const blocks = content.filter((block) => block.text !== "").map(blockOf);
  return blocks.length > 0 ? blocks : [make("p", { className: "quiet" }, "The result is empty.")];
}

/**
 * @param {any} block
 * @returns {HTMLElement}
 */
function blockOf(block) {
  const src = `data:${block.mimeType};base64,${block.data}`;
  if (block.type === "text") return make("pre", {}, block.text);
  if (block.type === "image") return make("img", { src, alt: "The image that the tool returned" });
  if (block.type === "audio") return make("audio", { src, controls: true });
  return make("pre", {}, colouredJson(block));
}

/**
 * @param {unknown} value
 * @returns {Node | string}
 */
export function colouredJson(value) {
  const text = prettyJson(value);
  if (text.length > MOST_COLOURED) return text;
  const code = make("span");
  for (const [index, part] of text.split(/("(?:[^"\\]|\\.)*":?|[\w.+-]+)/).entries()) {
    const className = part.endsWith(":") ? "key" : part.startsWith('"') ? "string" : "literal";
    code.append(index % 2 ? make("span", { className }, part) : part);
  }
  return code;
}

/**
 * Puts a tool's question to the user, and waits for the answer.
 * @param {HTMLElement} place
 * @param {{ message: string, requestedSchema: import("./client.js").Schema }} question
 * @param {AbortSignal} signal
 * @returns {Promise<{ action: string, content?: object }>}
 */
export function ask(place, { message, requestedSchema }, signal) {
  return new Promise((resolve, reject) => {
    const fields = fieldsOf(requestedSchema, {});
    const form = make(
      "form",
      { className: "question", ariaLabel: "Question" },
      make("p", {}, ...prose(message)),
      fields.element,
      make(
        "div",
        { className: "actions" },
        make("button", { type: "submit", className: "primary" }, "Answer"),
        make("button", { type: "button", onclick: () => resolve({ action: "decline" }) }, "Decline"),
      ),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const content = readOrReport(fields);
      if (content) resolve({ action: "accept", content });
    });
    signal.addEventListener("abort", () => reject(signal.reason));
    place.replaceChildren(form);
    focusFirst(form);
  });
}

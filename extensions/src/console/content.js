import { badge, make, webLink } from "./dom.js";
import { own, parseJson, prettyJson, sameJson } from "./json.js";

// What a tool, a prompt or a resource sends back.

/** Longer JSON is shown without colour, which would take an element for each value. */
const MOST_COLOURED = 200_000;

/**
 * @param {{ structuredContent?: unknown, content?: any[], messages?: any[], contents?: any[] }} result
 * @returns {HTMLElement[]}
 */
export function contentOf({ structuredContent, content = [], messages = [], contents = [] }) {
  const parts = [
    ...(structuredContent === undefined ? [] : [make("pre", {}, colouredJson(structuredContent))]),
    ...content.filter(({ text }) => text !== "" && !repeats(text, structuredContent)).map(blockOf),
    ...messages.map(({ role, content }) => labelled(badge(role, "domain"), blockOf(content))),
    ...contents.map(resourceOf),
  ];
  return parts.length > 0 ? parts : [make("p", { className: "quiet" }, "The result is empty.")];
}

/**
 * Whether a text is only the structured result again.
 * @param {string | undefined} text
 * @param {unknown} structured
 * @returns {boolean}
 */
function repeats(text, structured) {
  if (text === undefined || structured === undefined) return false;
  try {
    const value = parseJson(text);
    return sameJson(value, structured) || sameJson(value, own(structured, "result"));
  } catch {
    return false;
  }
}

/**
 * @param {any} block
 * @returns {HTMLElement}
 */
function blockOf(block) {
  if (block.type === "text") return make("pre", {}, block.text);
  if (block.type === "image" || block.type === "audio") return bytesOf(block.mimeType, block.data);
  if (block.type === "resource") return resourceOf(block.resource);
  const isDownload = block.type === "resource_link" && URL.parse(block.uri)?.pathname.endsWith("/mcp/download");
  const link = isDownload ? webLink(block.uri, `Download ${block.name}`) : undefined;
  return link ? make("p", {}, link) : make("pre", {}, colouredJson(block));
}

/**
 * @param {{ uri: string, mimeType?: string, text?: string, blob?: string }} resource
 * @returns {HTMLElement}
 */
function resourceOf({ uri, mimeType = "", text, blob = "" }) {
  const label = make("p", { className: "rules" }, [uri, mimeType].filter(Boolean).join(" · "));
  return labelled(label, text === undefined ? bytesOf(mimeType, blob) : make("pre", {}, text));
}

/**
 * @param {string} mimeType
 * @param {string} base64
 * @returns {HTMLElement}
 */
function bytesOf(mimeType, base64) {
  const src = `data:${mimeType};base64,${base64}`;
  if (mimeType.startsWith("image/")) return make("img", { src, alt: "The image that the server sent" });
  if (mimeType.startsWith("audio/")) return make("audio", { src, controls: true });
  const size = Math.floor((base64.replaceAll("=", "").length * 3) / 4);
  return make("a", { href: `data:application/octet-stream;base64,${base64}`, download: "" }, `Save ${size} bytes`);
}

/** @type {(label: HTMLElement, content: HTMLElement) => HTMLElement} */
const labelled = (label, content) => make("div", { className: "labelled" }, label, content);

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

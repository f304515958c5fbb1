import { make, smallButton } from "./dom.js";
import { slowQuery } from "./http.js";
import { isObject, own } from "./json.js";
import { post } from "./requests.js";

// File arguments. A form holds a stand-in for each picked file, which is uploaded when the call is made.

/**
 * @typedef {object} PickedFile
 * @property {File} file
 * @property {{ token: string, argument: object }} [sent] A retry must have the same arguments, so a
 *   file is sent only once for each caller.
 */

const PICKED_SCHEME = "picked:";

/** @type {Map<string, PickedFile>} By the `download_url` of its stand-in. */
const pickedFiles = new Map();

/**
 * @param {import("./requests.js").Schema} schema
 * @param {unknown} value A stand-in, or a file object that was written as JSON.
 * @returns {import("./inputs.js").Control}
 */
export function fileControl(schema, value) {
  let current = isObject(value) ? value : undefined;
  const input = make("input", { type: "file", accept: schema["x-accept"] ?? "", ariaLabel: "Choose a file" });
  const chosen = make("span", { className: "rules" });
  const clear = smallButton("Clear", () => {
    input.value = "";
    choose(undefined);
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
  /** @param {Record<string, unknown> | undefined} object */
  const choose = (object) => {
    current = object;
    // A picker cannot be given the file of an earlier call, so that is named beside it.
    chosen.textContent = input.value ? "" : String(own(object, "file_name") ?? own(object, "file_id") ?? "");
    clear.hidden = !object;
  };
  input.addEventListener("input", () => {
    const file = input.files?.[0];
    if (!file) return choose(undefined);
    const download_url = PICKED_SCHEME + crypto.getRandomValues(new Uint32Array(2)).join("-");
    pickedFiles.set(download_url, { file });
    choose({ download_url, file_id: file.name });
  });
  choose(current);
  return { element: make("div", { className: "row file", role: "group" }, input, chosen, clear), read: () => current };
}

/**
 * The arguments, with each picked file uploaded and its file object in place of the stand-in.
 * @param {import("./requests.js").Item} item
 * @param {any} value
 * @param {(notification: import("./http.js").Notification) => void} onProgress
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function withUploads(item, value, onProgress, signal) {
  const url = own(value, "download_url");
  if (typeof url === "string" && url.startsWith(PICKED_SCHEME)) {
    const picked = pickedFiles.get(url);
    if (!picked) throw new Error(`The page no longer has ${value.file_id}. Choose it again.`);
    const { token } = item.endpoint;
    if (picked.sent?.token !== token) picked.sent = { token, argument: await uploadFile(item, picked.file, onProgress, signal) };
    return picked.sent.argument;
  }
  if (!Array.isArray(value) && !isObject(value)) return value;
  const entries = [];
  for (const [key, inner] of Object.entries(value)) entries.push([key, await withUploads(item, inner, onProgress, signal)]);
  return Array.isArray(value) ? entries.map(([, inner]) => inner) : Object.fromEntries(entries);
}

/**
 * @param {import("./requests.js").Item} item
 * @param {File} file
 * @param {(notification: import("./http.js").Notification) => void} onProgress
 * @param {AbortSignal} signal
 * @returns {Promise<object>}
 */
async function uploadFile({ endpoint, name }, file, onProgress, signal) {
  const params = { name: "create_upload", arguments: { tool: name, size: file.size } };
  const created = await slowQuery(post(endpoint, "tools/call", params), signal);
  if (created.isError) throw new Error(created.content[0].text);
  // The page may connect only to its own origin, which need not be the public one.
  const url = new URL(location.pathname.replace(/console\/*$/, "mcp/upload"), location.href);
  url.search = new URL(created.structuredContent.upload_url).search;
  url.searchParams.set("name", file.name);
  signal.throwIfAborted();

  // Only XMLHttpRequest reports an upload's progress.
  const request = new XMLHttpRequest();
  request.open("PUT", url);
  request.responseType = "json";
  request.upload.addEventListener("progress", ({ loaded, total }) => {
    onProgress({ method: "notifications/progress", params: { progress: loaded, total, message: `Uploading ${file.name}` } });
  });
  signal.addEventListener("abort", () => request.abort());
  const ended = new Promise((resolve) => request.addEventListener("loadend", resolve));
  request.send(file);
  await ended;
  if (request.status !== 201) throw new Error(request.response?.error?.message ?? `${file.name} could not be uploaded.`);
  return request.response.file;
}

import { isObject, own, parseJson, plain } from "./json.js";

// A client of MCP 2026-07-28 over HTTP.

/**
 * @typedef {Record<string, any>} Schema
 * @typedef {{ method: string, params: any }} Notice
 * @typedef {{ result?: any, error?: { message: string } }} Reply
 * @typedef {{ url: string, headers: Record<string, string>, body: string, token: string }} Post
 *
 * @typedef {object} Tool The catalog's item, and that of `tools/list` if the tool is enabled.
 * @property {string} domain
 * @property {string} name
 * @property {string} description
 * @property {boolean} deprecated
 * @property {boolean} enabled
 * @property {Schema} [inputSchema]
 * @property {Record<string, boolean>} [annotations]
 *
 * @typedef {{ name: string, version: string, servers: { domain: string }[], tools: Tool[] }} Catalog
 */

const REVISION = "2026-07-28";

// The catalog's routes know nothing of a proxy's prefix, so the page's own address is the guide.
const BASE = location.origin + location.pathname.replace(/\/console\/?$/, "");

/**
 * @param {string} token
 * @returns {Promise<Catalog>}
 */
export async function loadCatalog(token) {
  const response = await reach(`${BASE}/`, token, {});
  if (!response.ok) throw new Error(`The catalog answered with HTTP ${response.status}.`);
  /** @type {Catalog} */
  const catalog = await response.json();
  // The catalog never refuses; `/mcp` says why this caller sees nothing.
  if (catalog.servers.length === 0) await listTools("", token);
  const lists = await Promise.all(catalog.servers.map(({ domain }) => listTools(domain, token)));
  const listed = new Map(lists.flat().map((tool) => [tool.name, tool]));
  return { ...catalog, tools: catalog.tools.map((tool) => ({ ...listed.get(tool.name), ...tool })) };
}

/**
 * @param {string} domain
 * @param {string} token
 * @returns {Promise<Tool[]>}
 */
async function listTools(domain, token) {
  /** @type {Tool[]} */
  const tools = [];
  /** @type {string | undefined} */
  let cursor;
  do {
    const { result, error } = await send(post(domain, "tools/list", { cursor }, token));
    if (error) throw new Error(error.message);
    tools.push(...result.tools);
    cursor = result.nextCursor;
  } while (cursor);
  return tools;
}

/**
 * @param {Tool} tool
 * @param {{ arguments: object, inputResponses?: object, requestState?: string }} params
 * @param {string} token
 * @returns {Post}
 */
export function callOf(tool, params, token) {
  const _meta = { progressToken: 1, "io.modelcontextprotocol/logLevel": "debug" };
  const call = post(tool.domain, "tools/call", { name: tool.name, ...params, _meta }, token);
  call.headers["Mcp-Name"] = tool.name;
  mirror(tool.inputSchema ?? {}, params.arguments, call.headers);
  return call;
}

/**
 * @param {string} domain Empty for every domain.
 * @param {string} method
 * @param {Record<string, any>} params
 * @param {string} token
 * @returns {Post}
 */
function post(domain, method, params, token) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
    ...params._meta,
  };
  return {
    url: domain ? `${BASE}/${domain}/mcp` : `${BASE}/mcp`,
    headers: {
      "Content-Type": "application/json",
      Accept: "application/json, text/event-stream",
      "MCP-Protocol-Version": REVISION,
      "Mcp-Method": method,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } }),
    token,
  };
}

/**
 * Adds a header for each argument that the schema marks with `x-mcp-header`.
 * @param {Schema} schema
 * @param {unknown} values
 * @param {Record<string, string>} headers
 */
function mirror(schema, values, headers) {
  for (const [name, property] of Object.entries(schema.properties ?? {})) {
    const value = own(values, name);
    if (isObject(value)) {
      mirror(property, value, headers);
    } else if (property["x-mcp-header"] && value !== undefined && value !== null && !Array.isArray(value)) {
      headers[`Mcp-Param-${property["x-mcp-header"]}`] = headerValue(plain(value));
    }
  }
}

/**
 * @param {string} text
 * @returns {string}
 */
function headerValue(text) {
  if (/^[!-~]([ -~]*[!-~])?$/.test(text) && !text.startsWith("=?base64?")) return text;
  const bytes = Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte));
  return `=?base64?${btoa(bytes.join(""))}?=`;
}

/**
 * Sends a request and waits for its reply. Aborting closes the stream, which cancels the call.
 * @param {Post} request
 * @param {AbortSignal | null} signal
 * @param {(notice: Notice) => void} onNotice
 * @returns {Promise<Reply>}
 */
export async function send({ url, headers, body, token }, signal = null, onNotice = () => {}) {
  const response = await reach(url, token, { method: "POST", headers, body, signal });
  const type = response.headers.get("Content-Type") ?? "";
  if (type.startsWith("text/event-stream") && response.body) {
    for await (const message of events(response.body)) {
      if (!message.method) return message;
      onNotice(message);
    }
    throw new Error("The stream ended before the reply.");
  }
  const reply = type.startsWith("application/json") ? parseJson(await response.text()) : undefined;
  if (reply?.jsonrpc) return reply;
  throw new Error(`The answer is HTTP ${response.status}, with no MCP reply.`);
}

/**
 * @param {string} url
 * @param {string} token
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function reach(url, token, options) {
  if (/[^ -~]/.test(token)) throw new Error("The token has a character that no header can carry.");
  const headers = new Headers(options.headers);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  try {
    return await fetch(url, { ...options, headers });
  } catch (cause) {
    throw new Error("The server cannot be reached.", { cause });
  }
}

/**
 * The messages of an event stream. The server writes each on one `data:` line.
 * @param {ReadableStream<Uint8Array>} body
 * @returns {AsyncGenerator<any>}
 */
async function* events(body) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let line = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    for (const [index, piece] of decoder.decode(chunk.value, { stream: true }).split("\n").entries()) {
      if (index > 0) {
        if (line.startsWith("data:")) yield parseJson(line.slice("data:".length));
        line = "";
      }
      line += piece;
    }
  }
}

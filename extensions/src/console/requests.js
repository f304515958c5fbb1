import { isObject, own, plain } from "./json.js";
import { expand } from "./uri.js";

// The requests of MCP 2026-07-28, with the headers that mirror their bodies.

/**
 * @typedef {import("./http.js").Post} Post
 * @typedef {Record<string, any>} Schema
 * @typedef {{ url: string, token: string }} Endpoint
 *
 * @typedef {object} Item A tool, a prompt, a resource or an event.
 * @property {"tool" | "prompt" | "resource" | "event"} kind
 * @property {string} key Names it in the page's address.
 * @property {string} name
 * @property {string} domain
 * @property {string} description
 * @property {Endpoint} endpoint
 * @property {Schema} inputSchema
 * @property {boolean} enabled
 * @property {boolean} [deprecated]
 * @property {{ request: string, arguments: object }[]} [examples]
 * @property {boolean} [completes] Whether the server suggests values for its arguments.
 * @property {string} [uri] A resource's URI, or its template.
 * @property {Record<string, boolean>} [annotations]
 * @property {{ ui?: { resourceUri?: string, visibility?: string[] } }} [_meta]
 */

const REVISION = "2026-07-28";

const CAPABILITIES = {
  elicitation: { form: {}, url: {} },
  extensions: {
    "io.modelcontextprotocol/tasks": {},
    "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] },
  },
};

/**
 * @param {Endpoint} endpoint
 * @param {string} method
 * @param {Record<string, any>} params
 * @returns {Post}
 */
export function post({ url, token }, method, params = {}) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": CAPABILITIES,
    ...params._meta,
  };
  const name = params.name ?? params.uri ?? params.taskId;
  const headers = {
    "Content-Type": "application/json",
    Accept: "application/json, text/event-stream",
    "MCP-Protocol-Version": REVISION,
    "Mcp-Method": method,
    ...(name !== undefined && { "Mcp-Name": headerValue(name) }),
  };
  return { url, token, headers, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } }) };
}

/**
 * @param {Item} item
 * @returns {boolean}
 */
export function isReadOnly({ kind, annotations }) {
  return kind !== "tool" || Boolean(annotations?.readOnlyHint);
}

/**
 * Calls a tool, gets a prompt or reads a resource.
 * @param {Item} item
 * @param {Record<string, unknown>} values
 * @param {{ inputResponses?: object, requestState?: string, _meta?: object }} further
 * @returns {Post}
 */
export function callOf(item, values, further = {}) {
  const { kind, name, uri = "", endpoint, inputSchema } = item;
  const rest = { _meta: { progressToken: 1, "io.modelcontextprotocol/logLevel": "debug" }, ...further };
  if (kind === "resource") return post(endpoint, "resources/read", { uri: expand(uri, values), ...rest });
  const call = post(endpoint, kind === "tool" ? "tools/call" : "prompts/get", { name, arguments: values, ...rest });
  mirror(inputSchema, values, call.headers);
  return { ...call, writes: !isReadOnly(item) };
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

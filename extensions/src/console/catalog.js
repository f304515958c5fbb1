import { getJson, query, Unauthorized } from "./http.js";
import { post } from "./requests.js";
import { variablesOf } from "./uri.js";

// What the server offers one caller: MCP's lists, and from `GET /` the domains and disabled tools.

/**
 * @typedef {import("./requests.js").Item} Item
 * @typedef {import("./requests.js").Endpoint} Endpoint
 * @typedef {{ endpoint: Endpoint, domain: string, capabilities: Record<string, any> }} Source
 * @typedef {{ name: string, version: string, sources: Source[], items: Item[] }} Catalog
 */

// The catalog's routes know nothing of a proxy's prefix, so the page's own address is the guide.
export const BASE = location.origin + location.pathname.replace(/\/console\/?$/, "");

/**
 * @param {string} token
 * @param {AbortSignal} signal
 * @returns {Promise<Catalog>}
 */
export async function loadCatalog(token, signal) {
  // `/mcp` serves every domain in a few requests, but a token or a visitor may be admitted only to some.
  const whole = await discover("", token, signal).catch((error) => {
    if (error instanceof Unauthorized) return error;
    throw error;
  });
  /** @type {{ name: string, version: string, servers: { domain: string }[] } & Record<string, any>} */
  const index = await getJson(`${BASE}/`, token, signal);
  if (whole instanceof Unauthorized && index.servers.length === 0) throw whole;
  const sources =
    whole instanceof Unauthorized
      ? await Promise.all(index.servers.map(({ domain }) => discover(domain, token, signal)))
      : [whole];

  const listed = (await Promise.all(sources.map((source) => itemsOf(source, signal)))).flat();
  const items = new Map(listed.map((item) => [item.key, item]));
  for (const { name, domain, description, enabled, deprecated, examples } of index.tools) {
    const source = sources.find((source) => source.domain === domain) ?? sources[0];
    const tool = items.get(name) ?? itemOf("tool", source, { name, description });
    // This description lacks the lines of the examples, which become buttons.
    items.set(name, { ...tool, description, examples, domain, enabled, deprecated });
  }
  for (const { name, domain } of index.prompts) Object.assign(items.get(`prompt:${name}`) ?? {}, { domain });
  for (const { name, domain } of index.events ?? []) Object.assign(items.get(`event:${name}`) ?? {}, { domain });
  for (const { uri, domain } of index.resources) Object.assign(items.get(`resource:${uri}`) ?? {}, { domain });
  return { name: index.name, version: index.version, sources, items: [...items.values()].sort(inListOrder) };
}

/**
 * @param {string} domain Empty for every domain.
 * @param {string} token
 * @param {AbortSignal} signal
 * @returns {Promise<Source>}
 */
async function discover(domain, token, signal) {
  const endpoint = { url: domain ? `${BASE}/${domain}/mcp` : `${BASE}/mcp`, token };
  const { capabilities } = await query(post(endpoint, "server/discover"), signal);
  return { endpoint, domain, capabilities };
}

/** @type {[kind: Item["kind"], method: string, field: string][]} */
const LISTS = [
  ["tool", "tools/list", "tools"],
  ["prompt", "prompts/list", "prompts"],
  ["resource", "resources/list", "resources"],
  ["resource", "resources/templates/list", "resourceTemplates"],
  ["event", "events/list", "events"],
];

/**
 * @param {Source} source
 * @param {AbortSignal} signal
 * @returns {Promise<Item[]>}
 */
async function itemsOf(source, signal) {
  const lists = LISTS.filter(([kind]) => source.capabilities[`${kind}s`]).map(async ([kind, method, field]) => {
    const pages = [];
    let cursor;
    do {
      const page = await query(post(source.endpoint, method, { cursor }), signal);
      pages.push(page[field]);
      cursor = page.nextCursor;
    } while (cursor);
    return pages.flat().map((listing) => itemOf(kind, source, listing));
  });
  return (await Promise.all(lists)).flat();
}

/**
 * @param {Item["kind"]} kind
 * @param {Source} source
 * @param {Record<string, any>} listing
 * @returns {Item}
 */
function itemOf(kind, { endpoint, domain, capabilities }, listing) {
  const { name, description = "", annotations, _meta } = listing;
  const common = { kind, name, description, endpoint, domain, enabled: true, _meta };
  if (kind === "tool") return { ...common, key: name, inputSchema: listing.inputSchema ?? {}, annotations };
  if (kind === "event") return { ...common, key: `event:${name}`, inputSchema: listing.inputSchema };
  const uri = listing.uri ?? listing.uriTemplate;
  /** @type {{ name: string, description?: string, required?: boolean }[]} */
  const parameters = listing.arguments ?? variablesOf(listing.uriTemplate ?? "");
  const format = kind === "resource" ? "part of the URI" : undefined;
  const inputSchema = {
    properties: Object.fromEntries(
      parameters.map(({ name, description }) => [name, { type: "string", format, description }]),
    ),
    required: parameters.filter(({ required }) => required).map(({ name }) => name),
  };
  return { ...common, key: `${kind}:${uri ?? name}`, uri, inputSchema, completes: "completions" in capabilities };
}

/**
 * By domain, with what belongs to none last; then tools, prompts, resources and events, each by name.
 * @param {Item} a
 * @param {Item} b
 * @returns {number}
 */
function inListOrder(a, b) {
  /** @type {(item: Item) => string} */
  const place = ({ domain, kind, name }) => `${domain || "~"} ${LISTS.findIndex((list) => list[0] === kind)} ${name}`;
  return place(a) < place(b) ? -1 : 1;
}

import { BASE } from "./catalog.js";
import { make, messageOf, webLink } from "./dom.js";
import { slowQuery } from "./http.js";
import { callOf, post } from "./requests.js";
import { fits } from "./uri.js";

// The host of an MCP App. The app's frame has no origin, so it can read nothing of this page; it
// reaches the server only by asking here, and then only its own domain.

/**
 * @typedef {import("./requests.js").Item} Item
 * @typedef {object} AppCall The call that an app shows.
 * @property {Item} tool
 * @property {object} values
 * @property {object} result
 * @property {() => Item[]} siblings The items of the tool's domain.
 * @property {(...parts: (Node | string)[]) => void} log
 */

/** An app expects a plain result: neither a question nor a task. */
const UNATTENDED = { "io.modelcontextprotocol/clientCapabilities": {} };

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const currentTheme = () => ({ theme: darkScheme.matches ? "dark" : "light" });

/**
 * A frame with the tool's app in it, which is served until the signal aborts.
 * @param {AppCall} call
 * @param {AbortSignal} signal
 * @returns {Promise<HTMLElement>}
 */
export async function appFrame(call, signal) {
  const { tool, values, result } = call;
  const uri = tool._meta?.ui?.resourceUri;
  const read = await slowQuery(post(tool.endpoint, "resources/read", { uri, _meta: UNATTENDED }), signal);
  const [{ text, blob, _meta = call.siblings().find((item) => item.uri === uri)?._meta }] = read.contents;
  const html = text ?? new TextDecoder().decode(Uint8Array.from(atob(blob), (byte) => byte.charCodeAt(0)));

  const frame = make("iframe", { className: "app", title: `The app of ${tool.name}` });
  frame.sandbox.add("allow-scripts", "allow-forms");
  frame.src = `${BASE}/console?frame`;
  // Through JSON, since a number that keeps its digits cannot be cloned.
  /** @type {(message: object) => void} */
  const tell = (message) => frame.contentWindow?.postMessage(JSON.parse(JSON.stringify({ jsonrpc: "2.0", ...message })), "*");

  /** @param {MessageEvent} event */
  const hear = async ({ source, data }) => {
    if (!source || source !== frame.contentWindow || typeof data?.method !== "string") return;
    const { id, method, params = {} } = data;
    if (id !== undefined) {
      try {
        tell({ id, result: await answerApp(call, method, params, signal) });
      } catch (error) {
        tell({ id, error: { code: -32000, message: messageOf(error) } });
      }
    } else if (method === "ui/notifications/sandbox-proxy-ready") {
      tell({ method: "ui/notifications/sandbox-resource-ready", params: { html, policy: policyOf(_meta?.ui?.csp) } });
    } else if (method === "ui/notifications/initialized") {
      tell({ method: "ui/notifications/tool-input", params: { arguments: values } });
      tell({ method: "ui/notifications/tool-result", params: result });
    } else if (method === "ui/notifications/size-changed" && params.height > 0) {
      // An app that is out of sight has no height.
      frame.style.height = `${Number(params.height)}px`;
    }
  };
  addEventListener("message", hear, { signal });
  const showTheme = () => tell({ method: "ui/notifications/host-context-changed", params: currentTheme() });
  darkScheme.addEventListener("change", showTheme, { signal });
  return frame;
}

/**
 * @param {AppCall} call
 * @param {string} method
 * @param {Record<string, any>} params
 * @param {AbortSignal} signal
 * @returns {Promise<object>}
 */
async function answerApp({ tool, siblings, log }, method, params, signal) {
  switch (method) {
    case "ui/initialize":
      return {
        protocolVersion: "2026-01-26",
        hostInfo: { name: "Toolrack console", version: "1" },
        hostCapabilities: { serverTools: {}, serverResources: {}, openLinks: {} },
        hostContext: { ...currentTheme(), displayMode: "inline", availableDisplayModes: ["inline"] },
      };
    case "tools/call": {
      const wanted = siblings().find(({ kind, name }) => kind === "tool" && name === params.name);
      if (!wanted || wanted._meta?.ui?.visibility?.includes("app") === false) {
        throw new Error(`The app may not call ${params.name}.`);
      }
      log(`app: calls ${wanted.name}`);
      return slowQuery(callOf(wanted, params.arguments ?? {}, { _meta: UNATTENDED }), signal);
    }
    case "resources/read": {
      const uri = String(params.uri);
      if (!siblings().some((item) => item.uri && fits(item.uri, uri))) throw new Error(`The app may not read ${uri}.`);
      return slowQuery(post(tool.endpoint, "resources/read", { uri, _meta: UNATTENDED }), signal);
    }
    case "ui/open-link":
      log("app: asks you to open ", webLink(params.url, params.url) ?? "something that is not a web page");
      return {};
    case "ui/message":
    case "ui/update-model-context":
      log(`app: ${method} ${JSON.stringify(params)}`);
      return {};
    case "ui/request-display-mode":
      return { mode: "inline" };
    case "ping":
      return {};
    default:
      throw new Error(`The console does not offer ${method}.`);
  }
}

/**
 * The policy that allows a page its own code, and the origins that it declares.
 * @param {Record<string, string[]>} declared
 * @returns {string}
 */
function policyOf(declared = {}) {
  /** @type {(list: string) => string} */
  const origins = (list) => (declared[list] ?? []).filter((origin) => /^\w+:\/\/[^\s;,']+$/.test(origin)).join(" ");
  return [
    `default-src 'unsafe-inline' data: blob: ${origins("resourceDomains")}`,
    `connect-src ${origins("connectDomains") || "'none'"}`,
    `frame-src ${origins("frameDomains") || "'none'"}`,
    `base-uri ${origins("baseUriDomains") || "'none'"}`,
    "object-src 'none'",
    "form-action 'none'",
  ].join("; ");
}

// Toolrack puts this before every app's page. It speaks to the host only once the page connects.

/**
 * @typedef {{ content?: any[], structuredContent?: any, isError?: boolean }} ToolResult
 *
 * @typedef {object} Listeners
 * @property {(values: Record<string, any>) => void} [onToolInput]
 * @property {(result: ToolResult) => void} [onToolResult]
 * @property {() => void} [onToolCancelled]
 * @property {(context: Record<string, any>) => void} [onHostContext]
 *
 * @typedef {object} Host
 * @property {(name: string, values?: object) => Promise<ToolResult>} callTool Rejects if the tool fails.
 * @property {(method: string, params?: object) => Promise<any>} request
 */

/**
 * @param {Listeners} listeners
 * @returns {Host}
 */
// oxlint-disable-next-line no-unused-vars
function connectToHost(listeners = {}) {
  const root = document.documentElement;
  /** @type {Map<number, { resolve(result: any): void, reject(error: Error): void }>} */
  const waiting = new Map();
  let lastId = 0;
  let context = {};

  /** @type {(message: object) => void} */
  const tell = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

  /** @type {Host["request"]} */
  const ask = (method, params = {}) =>
    new Promise((resolve, reject) => {
      waiting.set(++lastId, { resolve, reject });
      tell({ id: lastId, method, params });
    });

  /** @param {Record<string, any>} changes */
  function adopt(changes = {}) {
    if (changes.theme) root.style.colorScheme = root.dataset.theme = changes.theme;
    for (const [name, value] of Object.entries(changes.styles?.variables ?? {})) root.style.setProperty(name, value);
    context = { ...context, ...changes };
    listeners.onHostContext?.(context);
  }

  function reportHeight() {
    const measure = () => Math.ceil(root.getBoundingClientRect().height);
    let height = 0;
    let frameHeight = innerHeight;
    // A page that is sized by its frame, as with `100vh` and a margin, would ask for more without end.
    addEventListener("resize", () => {
      if (height > 0 && measure() - height === innerHeight - frameHeight) height = measure();
      frameHeight = innerHeight;
    });
    new ResizeObserver(() => {
      if (measure() === height) return;
      height = measure();
      tell({ method: "ui/notifications/size-changed", params: { height } });
    }).observe(root);
  }

  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    const { id, method, params, result, error } = data;
    if (!method) {
      if (error) waiting.get(id)?.reject(new Error(error.message));
      else waiting.get(id)?.resolve(result);
      waiting.delete(id);
    } else if (id !== undefined) {
      const isKnown = method === "ping" || method === "ui/resource-teardown";
      tell(isKnown ? { id, result: {} } : { id, error: { code: -32601, message: `The app has no ${method}.` } });
    } else if (method === "ui/notifications/tool-input") listeners.onToolInput?.(params.arguments ?? {});
    else if (method === "ui/notifications/tool-result") listeners.onToolResult?.(params);
    else if (method === "ui/notifications/tool-cancelled") listeners.onToolCancelled?.();
    else if (method === "ui/notifications/host-context-changed") adopt(params);
  });

  const appInfo = { name: document.title || "App", version: "1" };
  const ready = ask("ui/initialize", { appInfo, appCapabilities: {}, protocolVersion: "2026-01-26" }).then((hello) => {
    tell({ method: "ui/notifications/initialized" });
    reportHeight();
    adopt(hello.hostContext);
  });

  /** @type {Host["request"]} */
  const request = (method, params) => ready.then(() => ask(method, params));
  return {
    request,
    async callTool(name, values = {}) {
      // Under a prefix or in a mount, the server says which name each of the page's own tools has.
      const renamed = document.getElementsByName(`toolrack-tool:${name}`)[0]?.getAttribute("content");
      /** @type {ToolResult} */
      const result = await request("tools/call", { name: renamed ?? name, arguments: values });
      if (result.isError) throw new Error(result.content?.map((block) => block.text ?? "").join("\n"));
      return result;
    },
  };
}

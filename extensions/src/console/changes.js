import { pause, send } from "./http.js";
import { post } from "./requests.js";

// Listens for changes to the server's lists.

/** Over HTTP/1.1 a browser has six connections to a server, and calls need some. */
const MOST_STREAMS = 3;

/** @type {AbortController | undefined} */
let listening;
let listeningTo = "";

/**
 * Listens to those of the sources whose lists can change, in place of any others.
 * @param {import("./catalog.js").Source[]} sources
 * @param {() => void} onChange
 */
export function watchLists(sources, onChange) {
  const requests = sources.flatMap(({ endpoint, capabilities }) => {
    const changing = ["tools", "prompts", "resources"].filter((list) => capabilities[list]?.listChanged);
    const notifications = Object.fromEntries(changing.map((list) => [`${list}ListChanged`, true]));
    return changing.length > 0 ? [post(endpoint, "subscriptions/listen", { notifications })] : [];
  });
  if (JSON.stringify(requests) === listeningTo) return;
  listeningTo = JSON.stringify(requests);
  listening?.abort();
  listening = new AbortController();
  for (const request of requests.slice(0, MOST_STREAMS)) listen(request, listening.signal, onChange);
}

/**
 * @param {import("./http.js").Post} request
 * @param {AbortSignal} signal
 * @param {() => void} onChange
 */
async function listen(request, signal, onChange) {
  for (let wait = 1000; !signal.aborted; wait = Math.min(2 * wait, 30_000)) {
    // The acknowledgement counts too, since a list may have changed while nobody listened.
    await send(request, signal, () => {
      wait = 1000;
      onChange();
    }).catch(() => {});
    await pause(wait, signal).catch(() => {});
  }
}

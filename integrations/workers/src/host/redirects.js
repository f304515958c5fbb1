// A Worker's `fetch` follows a redirect with the request's own headers and body, wherever it leads,
// and reqwest cannot tell it not to. That would hand an API key to another host.

const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** The headers that follow a redirect to another origin. Any other may hold a credential. */
const CROSS_ORIGIN_HEADERS = new Set(["accept", "accept-encoding", "accept-language", "range", "user-agent"]);

const plainFetch = globalThis.fetch.bind(globalThis);

/** @param {string} noRedirects The header with which a request asks to follow none. */
export function guardRedirects(noRedirects) {
  globalThis.fetch = async (input, init) => {
    const request = new Request(input, init);
    const follows = request.redirect === "follow" && !request.headers.has(noRedirects);
    request.headers.delete(noRedirects);
    try {
      return await (follows ? follow(request) : plainFetch(request, { redirect: "manual" }));
    } catch (error) {
      // reqwest knows its own timeout by the reason, which workerd wraps.
      throw request.signal.aborted ? request.signal.reason : error;
    }
  };
}

/** @param {Request} request */
async function follow(request) {
  for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
    const response = await plainFetch(request.body ? request.clone() : request, { redirect: "manual" });
    const next = await redirected(request, response);
    if (!next) return response;
    await response.body?.cancel();
    request = next;
  }
  throw new TypeError("too many redirects");
}

/**
 * The request that `response` asks for, unless it would take a body to another origin.
 * @param {Request} request
 * @param {Response} response
 */
async function redirected(request, { status, headers: answered }) {
  const location = answered.get("location");
  const url = REDIRECTS.has(status) && location !== null && URL.parse(location, request.url);
  if (!url) return undefined;
  const isSameOrigin = url.origin === new URL(request.url).origin;
  const becomesGet = status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST";
  const hasBody = request.body !== null && !becomesGet;
  if (hasBody && !isSameOrigin) return undefined;
  const headers = [...request.headers].filter(([name]) =>
    isSameOrigin ? hasBody || !name.startsWith("content-") : CROSS_ORIGIN_HEADERS.has(name),
  );
  const body = hasBody ? await request.arrayBuffer() : null;
  return new Request(url, { method: becomesGet ? "GET" : request.method, headers, body, signal: request.signal });
}

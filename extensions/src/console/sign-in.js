import { BASE } from "./catalog.js";
import { getJson, randomId } from "./http.js";

// Signs in as any OAuth client does, if the server is its own authorization server.
//
// The person signs in in a second window, so that this one keeps what was typed and stores nothing. That
// window ends at this page again, and passes its answer on through a channel, since a provider's page
// may cut it off from its opener.

/**
 * @typedef {{ issuer: string, authorization_endpoint: string, token_endpoint: string, registration_endpoint: string }} Issuer
 */

const SIGN_IN_CHANNEL = "toolrack-sign-in";
const DISCOVERY_TIMEOUT_MS = 10_000;
const REDIRECT_URI = `${BASE}/console`;

/** @type {(name: string) => string} */
const wellKnown = (name) => `${location.origin}/.well-known/${name}${BASE.slice(location.origin.length)}`;

/** @type {BroadcastChannel | undefined} */
let answers;

/** @returns {Promise<Issuer | undefined>} */
export async function findIssuer() {
  const found = fetch(wellKnown("oauth-authorization-server"), { redirect: "manual", signal: AbortSignal.timeout(DISCOVERY_TIMEOUT_MS) });
  const metadata = await found.then((response) => response.json()).catch(() => undefined);
  return metadata?.registration_endpoint ? metadata : undefined;
}

/**
 * Gives an access token for `/mcp`. If the person closes the window or starts again, it never settles.
 * @param {Issuer} issuer
 * @returns {Promise<string>}
 */
export async function signIn(issuer) {
  if (issuer.issuer !== BASE) throw new Error(`To sign in, open the console at ${issuer.issuer}/console.`);
  // A browser opens a window only straight after the click.
  const popup = window.open("", "", "popup,width=480,height=720");
  if (!popup) throw new Error("The browser blocked the window for signing in. Allow pop-ups for this page.");
  popup.opener = null;

  const [state, verifier] = [randomId(), randomId() + randomId()];
  const { client, scope } = await register(issuer).catch((error) => {
    popup.close();
    throw error;
  });
  const challenge = { code_challenge: await challengeOf(verifier), code_challenge_method: "S256" };
  const request = new URLSearchParams({ ...client, ...challenge, ...(scope && { scope }), response_type: "code", state });
  popup.location.replace(`${issuer.authorization_endpoint}?${request}`);

  const answer = await answerTo(state);
  if (answer.get("iss") !== issuer.issuer) throw new Error("The answer to the sign-in came from another server.");
  const code = answer.get("code");
  if (!code) throw new Error(`You are not signed in: ${answer.get("error_description") ?? answer.get("error")}`);
  const body = new URLSearchParams({ ...client, grant_type: "authorization_code", code, code_verifier: verifier });
  return (await askIssuer(issuer.token_endpoint, { body })).access_token;
}

/**
 * If this window holds the answer to a sign-in, passes it on and closes the window.
 * @returns {boolean}
 */
export function passOnAnswer() {
  const query = new URLSearchParams(location.search);
  if (!query.has("state") || !query.has("iss")) return false;
  history.replaceState(null, "", REDIRECT_URI);
  // The rule is for a window's `postMessage`. A channel reaches only its own origin.
  // oxlint-disable-next-line unicorn/require-post-message-target-origin
  new BroadcastChannel(SIGN_IN_CHANNEL).postMessage(String(query));
  window.close();
  return true;
}

/**
 * @param {Issuer} issuer
 * @returns {Promise<{ client: Record<string, string>, scope: string }>}
 */
async function register(issuer) {
  const url = `${wellKnown("oauth-protected-resource")}/mcp`;
  const { resource, scopes_supported = [] } = await getJson(url, "", new AbortController().signal);
  const body = JSON.stringify({
    client_name: "This server's console",
    redirect_uris: [REDIRECT_URI],
    grant_types: ["authorization_code"],
    token_endpoint_auth_method: "none",
  });
  const { client_id } = await askIssuer(issuer.registration_endpoint, { body, headers: { "Content-Type": "application/json" } });
  return { client: { client_id, resource, redirect_uri: REDIRECT_URI }, scope: scopes_supported.join(" ") };
}

/**
 * @param {string} state
 * @returns {Promise<URLSearchParams>}
 */
function answerTo(state) {
  answers?.close();
  const channel = (answers = new BroadcastChannel(SIGN_IN_CHANNEL));
  return new Promise((resolve) => {
    channel.addEventListener("message", ({ data }) => {
      const answer = new URLSearchParams(data);
      if (answer.get("state") !== state) return;
      channel.close();
      resolve(answer);
    });
  });
}

/**
 * @param {string} url
 * @param {RequestInit} request
 * @returns {Promise<any>}
 */
async function askIssuer(url, request) {
  const response = await fetch(url, { ...request, method: "POST" });
  const reply = await response.json().catch(() => undefined);
  if (response.ok && reply) return reply;
  throw new Error(`You are not signed in: ${reply?.error_description ?? reply?.error?.message ?? `HTTP ${response.status}`}`);
}

/**
 * @param {string} verifier
 * @returns {Promise<string>}
 */
async function challengeOf(verifier) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier)));
  return btoa(String.fromCharCode(...digest)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

import { parseJson } from "./json.js";

// Sends requests, reads their replies, and puts into words what went wrong on the way.

/**
 * @typedef {{ method: string, params: any }} Notification
 * @typedef {{ result?: any, error?: { code: number, message: string } }} Reply
 * @typedef {{ url: string, headers: Record<string, string>, body: string, token: string, writes?: boolean }} Post
 */

/** The server did not take the token, or wants one. */
export class Unauthorized extends Error {}

/** No reply came, so the server may or may not have acted. */
export class Unanswered extends Error {}

/** The server turned the request away for now, and did nothing. */
class Busy extends Error {}

/** The server's reply is an error. */
export class RpcError extends Error {
  /** @param {{ code: number, message: string }} error */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const MOST_TRIES = 10;

/** A connection can die without a word, and the browser would wait on it for many minutes. */
const QUERY_TIMEOUT_MS = 20_000;

const MAX_RETRY_DELAY_MS = 10_000;

/**
 * Sends a request and waits for its reply. Aborting closes the stream, which cancels the call.
 * @param {Post} request
 * @param {AbortSignal} signal
 * @param {(notification: Notification) => void} onNotification
 * @returns {Promise<Reply>}
 */
export async function send({ url, headers, body, token, writes }, signal, onNotification = () => {}) {
  // The browser itself sends a request again if its connection drops. The server refuses the copy by this id.
  if (writes) headers = { ...headers, "Toolrack-Write-Id": randomId() };
  // A login page on another origin would otherwise look like a lost connection.
  const response = await reach(url, token, { method: "POST", headers, body, signal, redirect: "manual" });
  if (!response.headers.get("Content-Type")?.startsWith("text/event-stream") || !response.body) {
    const reply = await jsonOf(response, parseJson);
    if (response.status === 409 && reply?.error?.code === 409) throw lostConnection();
    if (reply?.jsonrpc) return reply;
    throw foreignAnswer(response);
  }
  for await (const message of events(response.body)) {
    if (!message.method) return message;
    onNotification(message);
  }
  throw lostConnection();
}

/**
 * The result of a request that the server answers at once.
 * @param {Post} request
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export function query(request, signal) {
  return patiently(() => send(request, withTimeout(signal)), signal).then(resultOf);
}

/**
 * The result of a request that may take any time.
 * @param {Post} request
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export function slowQuery(request, signal) {
  return patiently(() => send(request, signal), signal).then(resultOf);
}

/**
 * @param {Reply} reply
 * @returns {any}
 */
function resultOf({ result, error }) {
  if (error) throw new RpcError(error);
  return result;
}

/** @type {(signal: AbortSignal) => AbortSignal} */
const withTimeout = (signal) => AbortSignal.any([signal, AbortSignal.timeout(QUERY_TIMEOUT_MS)]);

/**
 * How many milliseconds to wait after this many failures in a row.
 * @param {number} failures
 * @returns {number}
 */
export function retryDelay(failures) {
  return Math.min(1000 * failures, MAX_RETRY_DELAY_MS);
}

/**
 * @param {string} url
 * @param {string} token
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export function getJson(url, token, signal) {
  return patiently(async () => {
    const response = await reach(url, token, { signal: withTimeout(signal) });
    const value = await jsonOf(response, parseJson);
    if (response.ok && value) return value;
    throw value?.error?.message ? new Error(value.error.message) : foreignAnswer(response);
  }, signal);
}

/**
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function pause(ms, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort);
    setTimeout(() => {
      signal.removeEventListener("abort", abort);
      resolve();
    }, ms);
  });
}

/**
 * Waits out a rate limit, whose allowance is whole again after a second.
 * @template T
 * @param {() => Promise<T>} attempt
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
async function patiently(attempt, signal) {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Busy) || tries === MOST_TRIES) throw error;
      await pause(1000, signal);
    }
  }
}

/**
 * @param {string} url
 * @param {string} token
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function reach(url, token, options) {
  if (/[^ -~]/.test(token)) throw new Unauthorized("It has a character that no header can carry.");
  const headers = new Headers(options.headers);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(url, { ...options, headers }).catch((cause) => {
    throw new Unanswered("The server cannot be reached.", { cause });
  });
  if (response.status !== 401 && response.status !== 429) return response;
  const reason = (await jsonOf(response, JSON.parse))?.error?.message;
  throw response.status === 401 ? new Unauthorized(reason ?? "") : new Busy(reason ?? "Too many requests.");
}

/**
 * The body, or `undefined` if it is not JSON.
 * @param {Response} response
 * @param {(text: string) => any} parse
 * @returns {Promise<any>}
 */
async function jsonOf(response, parse) {
  const text = await response.text().catch(() => Promise.reject(lostConnection()));
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Over plain HTTP, only localhost has `crypto.randomUUID`.
 * @returns {string}
 */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

const lostConnection = () => new Unanswered("The connection was lost before the reply came.");

/**
 * @param {Response} response
 * @returns {Error}
 */
function foreignAnswer({ type, status }) {
  if (status >= 500) return new Unanswered(`A proxy answered with HTTP ${status} in place of the server.`);
  const what = type === "opaqueredirect" ? "a redirect" : `a page (HTTP ${status})`;
  return new Error(
    `The answer is ${what}, not the server's reply. If a proxy wants you to log in, do so in another tab and try again.`,
  );
}

/**
 * The messages of an event stream. The server writes each on one `data:` line.
 * @param {ReadableStream<Uint8Array>} body
 * @returns {AsyncGenerator<any>}
 */
async function* events(body) {
  const reader = body.getReader();
  const read = () => reader.read().catch(() => Promise.reject(lostConnection()));
  const decoder = new TextDecoder();
  let line = "";
  for (let chunk = await read(); !chunk.done; chunk = await read()) {
    for (const [index, piece] of decoder.decode(chunk.value, { stream: true }).split("\n").entries()) {
      if (index > 0) {
        if (line.startsWith("data:")) yield parseJson(line.slice("data:".length));
        line = "";
      }
      line += piece;
    }
  }
}

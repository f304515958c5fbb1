// One request and its reply. This much is JavaScript so that it outlives a panic, which ends the
// WebAssembly instance: the requests that were open can then still be answered.

import { RequestMonitor } from "./instance.js";

/** A body up to this size is read in one step. */
const MAX_SMALL_BODY_BYTES = 64 * 1024;
const CRASHED =
  "The server crashed during this request, perhaps over another one, and has restarted. The call may have taken effect.";

export class Exchange {
  #request;
  /** @type {PromiseWithResolvers<Response>} */
  #response = Promise.withResolvers();
  /** @type {PromiseWithResolvers<void>} */
  #closed = Promise.withResolvers();
  /** @type {PromiseWithResolvers<void>} */
  #ended = Promise.withResolvers();
  /** @type {ReadableStreamDefaultReader<Uint8Array> | undefined} */
  #reader;
  /** @type {WritableStreamDefaultWriter<Uint8Array> | undefined} */
  #writer;
  #isRead = false;
  #isAnswered = false;

  /**
   * @param {Request} request
   * @param {ExecutionContext} context
   */
  constructor(request, context) {
    this.#request = request;
    request.signal.addEventListener("abort", () => this.#closed.resolve());
    // Another request may not touch this one's streams, but it may resolve its promises.
    this.monitor = new RequestMonitor(this.#ended.resolve, context);
    const finished = this.#ended.promise.then(() => {
      if (!this.monitor.stop()) this.#abort(500, CRASHED);
    });
    context.waitUntil(finished);
  }

  /**
   * Gives the response, and keeps the request alive for the work that follows it.
   * @param {Promise<void>} work
   */
  keepAliveUntil(work) {
    void work.then(this.#ended.resolve);
    return this.#response.promise;
  }

  /** Resolves when the client leaves, or at `close`. */
  get closed() {
    return this.#closed.promise;
  }

  /** The method, the URL, and each header's name and value, one a line. */
  head() {
    let head = `${this.#request.method}\n${this.#request.url}`;
    this.#request.headers.forEach((value, name) => (head += `\n${name}\n${value}`));
    return head;
  }

  /** @returns {Promise<Uint8Array> | undefined} The next part of the body, if there is more. */
  read() {
    const request = this.#request;
    if (this.#isRead) return undefined;
    if (Number(request.headers.get("content-length") ?? Infinity) <= MAX_SMALL_BODY_BYTES) {
      this.#isRead = true;
      return request.bytes();
    }
    this.#reader ??= request.body?.getReader();
    return this.#reader?.read().then(({ done, value }) => {
      this.#isRead = done;
      return value ?? new Uint8Array();
    });
  }

  /**
   * @param {number} status
   * @param {string} headers
   * @param {Uint8Array} body A view of the instance's memory.
   */
  reply(status, headers, body) {
    this.#answer(body.length > 0 ? body.slice() : null, status, headers);
  }

  /**
   * @param {number} status
   * @param {string} headers
   */
  begin(status, headers) {
    const { readable, writable } = new IdentityTransformStream();
    this.#writer = writable.getWriter();
    this.#writer.closed.catch(() => this.#closed.resolve());
    this.#answer(readable, status, headers);
  }

  /** @param {Uint8Array} chunk A view of the instance's memory. */
  async write(chunk) {
    await this.#writer?.write(chunk.slice());
  }

  end() {
    this.#writer?.close().catch(() => {});
    this.#writer = undefined;
  }

  /**
   * @param {number} status
   * @param {string} message
   */
  fail(status, message) {
    const error = { code: status < 500 ? -32600 : -32603, message };
    this.#answer(JSON.stringify({ jsonrpc: "2.0", id: null, error }), status, "content-type\napplication/json\n");
  }

  /** Nothing more will be written. A reply that has not ended is aborted. */
  close() {
    this.#abort(499, "The client has left.");
    this.#closed.resolve();
  }

  /**
   * @param {number} status
   * @param {string} why
   */
  #abort(status, why) {
    if (!this.#isAnswered) this.fail(status, why);
    this.#writer?.abort(why).catch(() => {});
    this.#writer = undefined;
  }

  /**
   * @param {BodyInit | null} body
   * @param {number} status
   * @param {string} lines Each header's name and value, one a line.
   */
  #answer(body, status, lines) {
    const headers = new Headers();
    const parts = lines.split("\n");
    for (let at = 0; at + 1 < parts.length; at += 2) headers.append(parts[at], parts[at + 1]);
    // A body that a layer has compressed must not be compressed again.
    const init = { status, headers, encodeBody: "manual" };
    this.#isAnswered = true;
    this.#response.resolve(new Response(body, init));
  }
}

// Notices that the WebAssembly instance can no longer be trusted, and has it replaced.
//
// Cloudflare ends a request that is over its CPU limit wherever it happens to be, runs no cleanup, and
// goes on sending requests to the isolate. That request's slots and locks would stay taken for ever.

/** A request that is alive is polled at least every three seconds. */
const OVERDUE_MS = 6000;
/** How long an overdue request gets to show that it was only held up. */
const GRACE_PERIOD_MS = 2000;

/**
 * The open requests, each with the time of its last poll. The oldest comes first.
 * @type {Map<RequestMonitor, number>}
 */
const lastPolls = new Map();
let isPolling = false;
let isBroken = false;

/** The functions that Rust calls. With separate exports, wasm-bindgen writes code that esbuild warns of. */
export const instance = { connectToShim, abandon };

/** worker-build's shim reads this flag before each request, and starts a new instance if it is set. */
function connectToShim() {
  Object.defineProperty(__worker_init_state, "criticalError", {
    get: () => !isUsable(),
    /** @param {boolean} isCritical */
    set(isCritical) {
      if (isCritical) abandon();
      else isBroken = isPolling = false;
    },
  });
}

/** Ends every open request. The next one gets a new instance. */
function abandon() {
  isBroken = true;
  for (const monitor of lastPolls.keys()) monitor.endRequest();
  lastPolls.clear();
}

function abandonAfterStop() {
  console.error("toolrack: Cloudflare stopped a request, probably at its CPU limit, so the server restarts");
  abandon();
}

/** Polls are never nested. So if one is still marked as running, Cloudflare has stopped it midway. */
function isUsable() {
  if (isPolling && !isBroken) abandonAfterStop();
  return !isBroken;
}

/** Watches one request, which may be stopped during a poll or between two. */
export class RequestMonitor {
  #context;

  /**
   * @param {() => void} endRequest Is called, perhaps by another request, if the instance is abandoned.
   * @param {ExecutionContext} context
   */
  constructor(endRequest, context) {
    this.endRequest = endRequest;
    this.#context = context;
    lastPolls.set(this, Date.now());
  }

  /** @returns {boolean} Whether the instance may run. */
  beforePoll() {
    if (!isUsable()) return false;
    isPolling = true;
    const now = Date.now();
    // Setting a key anew moves it to the end.
    lastPolls.delete(this);
    lastPolls.set(this, now);
    const [[oldest, time]] = lastPolls;
    if (now - time > OVERDUE_MS) this.#context.waitUntil(abandonUnlessPolled(oldest, time));
    return true;
  }

  afterPoll() {
    isPolling = false;
  }

  /** @returns {boolean} False if the instance was abandoned during this request. */
  stop() {
    return lastPolls.delete(this);
  }
}

/**
 * Abandons the instance if an overdue request is still not polled after the grace period. A long
 * computation makes every timer late, but the timer of a live request is due before this one.
 * @param {RequestMonitor} monitor
 * @param {number} lastPoll
 */
async function abandonUnlessPolled(monitor, lastPoll) {
  await scheduler.wait(GRACE_PERIOD_MS);
  if (lastPolls.get(monitor) === lastPoll) abandonAfterStop();
}

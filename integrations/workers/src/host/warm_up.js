// Runs the warm-up in global scope, and then replaces the instance that ran it.

import { env } from "cloudflare:workers";
// @ts-expect-error wasm-bindgen writes that file, and puts this one in snippets/CRATE/src/host below it.
import { __wbg_reset_state as replaceInstance } from "../../../../index.js";

const doNothing = () => {};

/** @param {Uint8Array} bytes */
function fillWithoutEntropy(bytes) {
  bytes.forEach((_, at) => (bytes[at] = Math.random() * 256));
  return bytes;
}

/**
 * Global scope forbids the first three, and the warm-up's log would repeat that of the real startup.
 * @type {[object, string, Function][]}
 */
const STUBS = [
  [crypto, "getRandomValues", fillWithoutEntropy],
  [globalThis, "setTimeout", doNothing],
  [globalThis, "fetch", () => new Promise(doNothing)],
  [console, "log", doNothing],
  [console, "warn", doNothing],
  [console, "error", doNothing],
];

let hasWarmedUp = false;

/** @param {(env: object) => void} warmUp */
export function scheduleWarmUp(warmUp) {
  if (hasWarmedUp) return;
  hasWarmedUp = true;
  // The instance is still starting, and cannot be replaced from within.
  void Promise.resolve().then(() => {
    const originals = STUBS.map(([owner, name]) => Reflect.get(owner, name));
    for (const [owner, name, stub] of STUBS) Reflect.set(owner, name, stub);
    try {
      warmUp(env);
    } catch {
      // If the cause is not global scope itself, the real startup will meet it too, and report it.
    }
    STUBS.forEach(([owner, name], at) => Reflect.set(owner, name, originals[at]));
    replaceInstance();
    // A panic has asked the shim for the same.
    __worker_init_state.criticalError = false;
  });
}

// The keys that work anywhere on the page, and the presses that must not count twice.

/** The usual limit of a double click. */
const DOUBLE_PRESS_MS = 500;

/** @param {{ filter(): void, submit(): void, escape(): void }} actions */
export function bindKeys(actions) {
  // A quick action is over before a double click or a held key is. The second press would repeat
  // it, or act on whatever has taken its place.
  for (const type of /** @type {const} */ (["mousedown", "click"])) {
    document.addEventListener(type, ignoreSecondClick, { capture: true });
  }
  ignoreSecondPresses();

  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.isComposing || !(event.target instanceof Element)) return;
    if (event.key === "/" && !event.target.matches("input, textarea, select")) actions.filter();
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) actions.submit();
    else if (event.key === "Escape" && !event.target.matches("#filter")) actions.escape();
    else return;
    event.preventDefault();
  });
}

/** @param {MouseEvent} event */
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("button, a")) ignore(event);
}

/** Ignores a key that acts if it is held, or pressed again at once with nothing in between. */
function ignoreSecondPresses() {
  /** @type {{ press: string, time: number } | undefined} */
  let last;
  /** @param {KeyboardEvent} event */
  const check = (event) => {
    if (event.isComposing || ["Control", "Meta", "Shift", "Alt"].includes(event.key)) return;
    const press = `${event.ctrlKey || event.metaKey} ${event.shiftKey} ${event.key}`;
    const isSecond = press === last?.press && (event.repeat || event.timeStamp - last.time < DOUBLE_PRESS_MS);
    // The first press may have moved the focus to a field, where the second would be typed.
    if (isSecond) ignore(event);
    last = isSecond || acts(event) ? { press, time: event.timeStamp } : undefined;
    if (event.repeat && acts(event)) ignore(event);
  };
  document.addEventListener("keydown", check, { capture: true });
  /** @param {Event} event */
  const forget = (event) => {
    if (event.isTrusted) last = undefined;
  };
  for (const type of ["input", "pointerdown"]) document.addEventListener(type, forget, { capture: true });
}

/**
 * Whether a key does something other than type.
 * @param {KeyboardEvent} event
 * @returns {boolean}
 */
function acts({ key, target, ctrlKey, metaKey, shiftKey }) {
  if (key === " ") return target instanceof HTMLButtonElement;
  const addsLine = target instanceof HTMLTextAreaElement && (target.rows > 1 || shiftKey);
  return key === "Enter" && (ctrlKey || metaKey || !addsLine);
}

/** @param {Event} event */
function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}

// The keys that work anywhere on the page, and the presses that must not count twice.

/** @param {{ filter(): void, submit(): void, escape(): void }} actions */
export function bindKeys(actions) {
  // A quick call is over before a double click or a held key is, and would be sent again.
  document.addEventListener("click", ignoreSecondClick, { capture: true });
  document.addEventListener("keydown", ignoreHeldEnter, { capture: true });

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
  if (event.detail > 1 && event.target instanceof Element && event.target.closest(".primary")) event.preventDefault();
}

/** @param {KeyboardEvent} event */
function ignoreHeldEnter(event) {
  if (event.key !== "Enter" || !event.repeat) return;
  const addsLines = event.target instanceof HTMLTextAreaElement && event.target.rows > 1;
  if (!addsLines || event.ctrlKey || event.metaKey) event.preventDefault();
}

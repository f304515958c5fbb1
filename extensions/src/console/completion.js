import { make, smallButton } from "./dom.js";
import { pause, query } from "./http.js";
import { post } from "./requests.js";

// The server's suggestions for an argument of a prompt or a resource, as buttons under its field.

const MOST_SUGGESTIONS = 12;
const TYPING_PAUSE_MS = 150;

/**
 * @param {import("./inputs.js").Control} form
 * @param {() => import("./requests.js").Item} currentItem
 */
export function suggestIn(form, currentItem) {
  for (const input of form.element.querySelectorAll("textarea")) {
    const name = input.dataset.name ?? "";
    const place = make("div", { className: "suggestions", role: "group", ariaLabel: `Suggestions for ${name}` });
    input.after(place);
    let asking = new AbortController();

    const refresh = async () => {
      asking.abort();
      asking = new AbortController();
      const { signal } = asking;
      const { kind, name: prompt, uri, endpoint } = currentItem();
      const ref = kind === "prompt" ? { type: "ref/prompt", name: prompt } : { type: "ref/resource", uri };
      const params = { ref, argument: { name, value: input.value }, context: { arguments: form.read("draft") } };
      try {
        await pause(TYPING_PAUSE_MS, signal);
        const { completion } = await query(post(endpoint, "completion/complete", params), signal);
        place.replaceChildren(...suggestionsOf(completion, input));
      } catch {
        if (!signal.aborted) place.replaceChildren();
      }
    };
    input.addEventListener("focus", refresh);
    input.addEventListener("input", refresh);

    input.parentElement?.addEventListener("keydown", (event) => {
      const stops = [input, ...place.querySelectorAll("button")];
      const step = event.key === "ArrowDown" ? 1 : event.key === "ArrowUp" ? -1 : 0;
      const next = stops[stops.findIndex((stop) => stop === event.target) + step];
      if (!step || !next || input.value.includes("\n")) return;
      event.preventDefault();
      asking.abort();
      next.focus();
    });
  }
}

/**
 * @param {{ values: string[], total?: number }} completion
 * @param {HTMLTextAreaElement} input
 * @returns {HTMLElement[]}
 */
function suggestionsOf({ values, total = values.length }, input) {
  if (total === 1 && values[0] === input.value) return [];
  const buttons = values.slice(0, MOST_SUGGESTIONS).map((value) => {
    const button = smallButton(value, () => {
      input.value = value;
      input.dispatchEvent(new Event("input"));
      input.focus();
    });
    // Tab goes on to the next field; the arrow keys come here.
    button.tabIndex = -1;
    return button;
  });
  const more = total - buttons.length;
  return more > 0 ? [...buttons, make("span", { className: "rules" }, `and ${more} more`)] : buttons;
}

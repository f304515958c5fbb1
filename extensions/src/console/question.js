import { focusFirst, make, prose, webLink } from "./dom.js";
import { fieldsOf, readOrReport } from "./form.js";

// A question from the server to the user: a form to fill in, or a page to open.

/**
 * @typedef {{ message: string, mode?: string, url?: string, requestedSchema?: import("./requests.js").Schema }} Question
 * @typedef {{ action: string, content?: object }} Answer
 */

/**
 * Puts a question to the user, and waits for the answer.
 * @param {HTMLElement} place
 * @param {Question} question
 * @param {Answer | undefined} refused An earlier answer, which the server did not take.
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export function ask(place, question, refused, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const form = make("form", { className: "question", ariaLabel: "Question" }, make("p", {}, ...prose(question.message)));
    const decline = make("button", { type: "button", onclick: () => resolve({ action: "decline" }) }, "Decline");
    const actions = make("div", { className: "actions" }, decline);
    form.addEventListener("submit", (event) => event.preventDefault());

    if (question.mode === "url") {
      const address = question.url ?? "";
      const open = webLink(address, "");
      form.append(make("pre", {}, address));
      if (open) {
        // The browser's reading of the host is the one that counts, whatever the address looks like.
        Object.assign(open, { className: "button primary", textContent: `Open ${open.host}` });
        open.addEventListener("click", () => resolve({ action: "accept" }));
        actions.prepend(open);
      } else {
        form.append(make("p", { className: "mistake" }, "This is not a web address, so the console will not open it."));
      }
    } else {
      const schema = question.requestedSchema ?? {};
      const defaults = Object.entries(schema.properties ?? {}).map(([name, property]) => [name, property.default]);
      const fields = fieldsOf(schema, refused?.content ?? Object.fromEntries(defaults));
      if (refused) form.append(make("p", { className: "mistake", role: "alert" }, "The server did not take this answer."));
      form.append(fields.element);
      actions.prepend(make("button", { type: "submit", className: "primary" }, "Answer"));
      form.addEventListener("submit", () => {
        const content = readOrReport(fields, "checked");
        if (content) resolve({ action: "accept", content });
      });
    }

    form.append(actions);
    signal.addEventListener("abort", () => reject(signal.reason));
    place.replaceChildren(form);
    // A question can come at any time, and must not take the keys that are meant for another field.
    if (!document.activeElement?.matches("nav input, #token")) focusFirst(form);
  });
}

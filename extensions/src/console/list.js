import { badge, find, make, smallButton } from "./dom.js";

/** @typedef {import("./requests.js").Item} Item */

/** The page stays quick with thousands of items by showing this many at a time. */
const BATCH = 200;

/** The list of tools, prompts and resources, with its filters. */
export class List {
  #filter = find(document, "#filter", HTMLInputElement);
  #domain = find(document, "#domain", HTMLSelectElement);
  #element = find(document, "#items", HTMLElement);
  /** @type {{ item: Item, name: string, text: string }[]} */
  #entries = [];
  #most = BATCH;
  #current = "";
  /** @type {Map<string, string>} */
  #marks = new Map();

  /** @param {() => void} onChoiceOfCurrent Following that link changes no fragment. */
  constructor(onChoiceOfCurrent) {
    const refilter = () => {
      this.#most = BATCH;
      this.#render();
      this.#element.scrollTop = 0;
    };
    this.#filter.addEventListener("input", refilter);
    this.#domain.addEventListener("change", refilter);
    find(document, "nav", HTMLElement).addEventListener("keydown", (event) => this.#move(event));
    this.#element.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("a")?.hash === location.hash) onChoiceOfCurrent();
    });
  }

  /** @param {Item[]} items */
  setItems(items) {
    this.#entries = items.map((item) => {
      const { domain, kind, name, uri = "", description } = item;
      const text = `${domain} ${kind === "tool" ? "" : kind} ${name} ${uri} ${description}`;
      return { item, name: name.toLowerCase(), text: text.toLowerCase() };
    });
    const chosen = this.#domain.value;
    const domains = [...new Set(items.map(({ domain }) => domain))].filter(Boolean);
    const options = domains.map((value) => make("option", { value, selected: value === chosen }, value));
    this.#domain.replaceChildren(make("option", { value: "" }, "All domains"), ...options);
    this.#render();
  }

  /**
   * @param {string} current The key of the item on show.
   * @param {Map<string, string>} marks What to say of each item that has a call.
   */
  setMarks(current, marks) {
    const moved = current !== this.#current;
    this.#current = current;
    this.#marks = marks;
    if (moved && !this.#links().some((link) => link.dataset.key === current)) this.#render();
    else this.#mark();
    if (moved) this.#element.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  focusFilter() {
    this.#filter.focus();
    this.#filter.select();
  }

  #links() {
    return [...this.#element.querySelectorAll("a")];
  }

  /** The items that pass the filters: first the one with that very name, then by name, then the rest. */
  #matching() {
    const typed = this.#filter.value.trim().toLowerCase();
    const words = typed.split(/\s+/);
    /** @type {(text: string) => boolean} */
    const hasWords = (text) => words.every((word) => text.includes(word));
    /** @type {Item[][]} */
    const ranks = [[], [], []];
    for (const { item, name, text } of this.#entries) {
      if (!["", item.domain].includes(this.#domain.value) || !hasWords(text)) continue;
      ranks[name === typed ? 0 : hasWords(name) ? 1 : 2].push(item);
    }
    return ranks.flat();
  }

  #render() {
    const focused = this.#links().find((link) => link === document.activeElement)?.dataset.key;
    const matching = this.#matching();
    const shown = matching.filter(({ key }, index) => index < this.#most || key === this.#current || this.#marks.has(key));
    const totals = Map.groupBy(matching, ({ domain }) => domain);
    /** @type {HTMLElement[]} */
    const parts = [...Map.groupBy(shown, ({ domain }) => domain)].map(([domain, items]) => {
      const heading = make("h2", {}, domain || "other", make("span", {}, String(totals.get(domain)?.length)));
      return make("section", {}, heading, make("ul", {}, ...items.map(listItem)));
    });
    const hidden = matching.length - shown.length;
    const showMore = () => {
      this.#most += BATCH;
      this.#render();
      this.#links()[this.#most - BATCH]?.focus();
    };
    if (hidden > 0) parts.push(smallButton(`Show more (${hidden.toLocaleString("en")} left)`, showMore));
    if (parts.length === 0 && this.#entries.length > 0) parts.push(make("p", { className: "quiet" }, "Nothing matches."));
    this.#element.replaceChildren(...parts);
    this.#mark();
    if (focused) this.#links().find((link) => link.dataset.key === focused)?.focus({ preventScroll: true });
  }

  /** Marks the item on show and those with calls, and makes the whole list one stop for the Tab key. */
  #mark() {
    const links = this.#links();
    const current = links.find((link) => link.dataset.key === this.#current);
    for (const link of links) {
      link.ariaCurrent = link === current ? "true" : null;
      link.tabIndex = link === (current ?? links[0]) ? 0 : -1;
      link.querySelector(".mark")?.remove();
      const mark = this.#marks.get(link.dataset.key ?? "");
      if (mark) link.append(badge(mark, mark === "asks you" ? "mark warn" : "mark domain"));
    }
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const stops = [this.#filter, ...this.#links()];
    const index = stops.findIndex((stop) => stop === event.target);
    if (index < 0 || event.isComposing) return;
    if (event.key === "ArrowDown") stops[index + 1]?.focus();
    else if (event.key === "ArrowUp") stops[index - 1]?.focus();
    else if (event.key === "Enter" && index === 0) stops[1]?.click();
    else return;
    event.preventDefault();
  }
}

/**
 * @param {Item} item
 * @returns {HTMLElement}
 */
function listItem({ kind, key, name, uri, enabled, deprecated }) {
  const state = enabled ? (deprecated ? "deprecated" : "") : "disabled";
  const link = make("a", { href: `#${encodeURI(key)}`, className: state, title: uri ?? name }, make("span", {}, name));
  link.dataset.key = key;
  if (state || kind !== "tool") link.append(badge(state || kind));
  return make("li", {}, link);
}

import { loadCatalog } from "./client.js";
import { badge, find, make, messageOf } from "./dom.js";
import { keepsDigits } from "./json.js";
import { Panel } from "./panel.js";

// The list of tools, and which of them is on show. The address's fragment is the tool's name.

const tokenInput = find(document, "#token", HTMLInputElement);
const filterInput = find(document, "#filter", HTMLInputElement);
const domainSelect = find(document, "#domain", HTMLSelectElement);
const toolList = find(document, "#tools", HTMLElement);
const stage = find(document, "#stage", HTMLElement);
const problem = find(document, "#problem", HTMLElement);

/** @type {import("./client.js").Tool[]} */
let allTools = [];
/** @type {Map<string, Panel>} */
const panels = new Map();
/** @type {string | undefined} */
let shownName;
let loadCount = 0;

const currentToken = () => tokenInput.value.trim().replace(/^Bearer\s+/i, "");
const shownPanel = () => panels.get(shownName ?? "");
const toolLinks = () => [...toolList.querySelectorAll("a")];

async function reload() {
  const turn = ++loadCount;
  const catalog = await loadCatalog(currentToken()).catch(messageOf);
  if (turn !== loadCount) return;
  if (typeof catalog === "string") {
    problem.textContent = catalog;
    allTools = [];
  } else {
    problem.textContent = "";
    allTools = catalog.tools;
    document.title = `${catalog.name} console`;
    find(document, "#server", HTMLElement).textContent = catalog.name;
    find(document, "#version", HTMLElement).textContent = catalog.version;
    showDomains(catalog.servers.map(({ domain }) => domain));
  }
  showList();
  showTool();
  toolList.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

/** @param {string[]} domains */
function showDomains(domains) {
  const chosen = domainSelect.value;
  const options = domains.map((value) => make("option", { value, selected: value === chosen }, value));
  domainSelect.replaceChildren(make("option", { value: "" }, "All domains"), ...options);
}

function showList() {
  const words = filterInput.value.toLowerCase().split(/\s+/);
  const matching = allTools.filter(({ domain, name, description }) => {
    const text = `${domain} ${name} ${description}`.toLowerCase();
    return ["", domain].includes(domainSelect.value) && words.every((word) => text.includes(word));
  });
  const groups = [...new Set(matching.map(({ domain }) => domain))].map((domain) => {
    const tools = matching.filter((tool) => tool.domain === domain);
    const heading = make("h2", {}, domain, make("span", {}, String(tools.length)));
    return make("section", {}, heading, make("ul", {}, ...tools.map(listItem)));
  });
  toolList.replaceChildren(...(groups.length > 0 ? groups : [make("p", { className: "quiet" }, "No tools.")]));
  markShown();
}

/**
 * @param {import("./client.js").Tool} tool
 * @returns {HTMLElement}
 */
function listItem({ name, enabled, deprecated }) {
  const state = enabled ? (deprecated ? "deprecated" : "") : "disabled";
  const link = make("a", { href: `#${name}`, className: state, title: name }, make("span", {}, name));
  if (state) link.append(badge(state));
  // Following the link to the tool on show changes no fragment.
  link.addEventListener("click", () => {
    if (link.hash === location.hash) shownPanel()?.focus();
  });
  return make("li", {}, link);
}

/** Marks the tool on show, and makes the whole list one stop for the Tab key. */
function markShown() {
  const links = toolLinks();
  const current = links.find((link) => link.hash === `#${shownName}`);
  for (const link of links) {
    link.ariaCurrent = link === current ? "true" : null;
    link.tabIndex = link === (current ?? links[0]) ? 0 : -1;
  }
}

function showTool() {
  const wanted = location.hash.slice(1);
  const tool = wanted ? allTools.find(({ name }) => name === wanted) : allTools[0];
  shownName = tool?.name;
  markShown();
  if (!tool) {
    const note = wanted && !problem.textContent ? `This server shows you no tool named ${wanted}.` : "";
    stage.replaceChildren(make("p", { className: "quiet" }, note));
    return;
  }
  const panel = panels.get(tool.name) ?? new Panel(tool, currentToken);
  panels.set(tool.name, panel);
  panel.update(tool);
  if (!panel.element.isConnected) stage.replaceChildren(panel.element);
}

/** @param {KeyboardEvent} event */
function moveInList(event) {
  if (event.target === domainSelect) return;
  const stops = [filterInput, ...toolLinks()];
  const index = stops.findIndex((stop) => stop === event.target);
  if (event.key === "ArrowDown") stops[index + 1]?.focus();
  else if (event.key === "ArrowUp") stops[index - 1]?.focus();
  else if (event.key === "Enter" && index === 0) stops[1]?.click();
  else return;
  event.preventDefault();
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  if (event.defaultPrevented || event.isComposing) return;
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key === "/" && !typing) filterInput.focus();
  else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) shownPanel()?.submit();
  else if (event.key === "Escape" && event.target !== filterInput) shownPanel()?.cancel();
  else return;
  event.preventDefault();
}

if (keepsDigits) {
  find(document, "#connect", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    reload();
  });
  filterInput.addEventListener("input", showList);
  domainSelect.addEventListener("change", showList);
  find(document, "nav", HTMLElement).addEventListener("keydown", moveInList);
  document.addEventListener("keydown", shortcut);
  window.addEventListener("hashchange", () => {
    showTool();
    shownPanel()?.focus();
  });
  reload();
} else {
  problem.textContent = "This browser would round large integers, since it lacks JSON.rawJSON. Update it.";
}

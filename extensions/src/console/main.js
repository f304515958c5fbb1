import { loadCatalog } from "./catalog.js";
import { watchLists } from "./changes.js";
import { find, make, messageOf, prose } from "./dom.js";
import { retryDelay, Unauthorized } from "./http.js";
import { keepsDigits } from "./json.js";
import { bindKeys } from "./keys.js";
import { List } from "./list.js";
import { Panel } from "./panel.js";
import { findIssuer, passOnAnswer, signIn } from "./sign-in.js";

// The caller, the catalog, and which item is on show. The address's fragment is the item's key.

/** After this long without the lists, the page says that it is still waiting. */
const PATIENCE_MS = 4000;

const tokenInput = find(document, "#token", HTMLInputElement);
const signInButton = find(document, "#sign-in", HTMLButtonElement);
const stage = find(document, "#stage", HTMLElement);
const problem = find(document, "#problem", HTMLElement);
const list = new List(() => shownPanel()?.focus());

let token = "";
/** @type {import("./catalog.js").Catalog | undefined} */
let catalog;
/** @type {Map<string, Panel>} */
const panels = new Map();
let shownKey = "";
/** @type {AbortController | undefined} */
let loading;
let changedWhileLoading = false;
let failedLoads = 0;
let nextLoad = 0;
let signInOffered = Promise.resolve();

const shownPanel = () => panels.get(shownKey);

/** @type {import("./call.js").Page} */
const page = {
  token: () => token,
  itemsIn: (domain) => catalog?.items.filter((item) => item.domain === domain) ?? [],
  askForToken,
  recheckProblem() {
    if (problem.hasChildNodes()) reload();
  },
  showMarks() {
    const marks = [...panels].map(([key, panel]) => /** @type {const} */ ([key, panel.mark()]));
    list.setMarks(shownKey, new Map(marks.filter(([key, mark]) => mark && key !== shownKey)));
  },
};

/** Takes the token from its box. Nothing that the server showed to another stays. */
function takeToken() {
  const typed = tokenInput.value.trim().replace(/^Bearer\s+/i, "");
  if (typed === token) return;
  token = typed;
  catalog = undefined;
  list.setItems([]);
  for (const panel of panels.values()) panel.clear();
  listenForChanges();
}

async function reload() {
  clearTimeout(nextLoad);
  loading?.abort();
  loading = new AbortController();
  changedWhileLoading = false;
  const { signal } = loading;
  const waiting = () => showProblem("The server has not answered yet. The console is still waiting for it.");
  const timer = setTimeout(() => signal.aborted || failedLoads > 0 || waiting(), PATIENCE_MS);
  const loaded = await loadCatalog(token, signal).catch((/** @type {Error} */ error) => error);
  // What the page then says depends on whether it has the button.
  if (loaded instanceof Unauthorized) await signInOffered;
  clearTimeout(timer);
  if (signal.aborted) return;
  loading = undefined;

  // After a failure the last lists stay, and so does what was typed.
  if (loaded instanceof Unauthorized) {
    failedLoads = 0;
    askForToken(loaded);
  } else if (loaded instanceof Error) {
    showProblem(messageOf(loaded), "The console keeps trying.");
    nextLoad = setTimeout(reload, retryDelay(++failedLoads));
  } else {
    failedLoads = 0;
    catalog = loaded;
    problem.replaceChildren();
    document.title = `${catalog.name} console`;
    find(document, "#server", HTMLElement).textContent = catalog.name;
    find(document, "#version", HTMLElement).textContent = catalog.version;
    list.setItems(catalog.items);
    listenForChanges();
  }
  showItem();
  if (changedWhileLoading) reload();
}

/** A hidden tab does not listen, since all tabs share the browser's few connections. */
function listenForChanges() {
  watchLists(document.hidden ? [] : (catalog?.sources ?? []), () => {
    if (loading) changedWhileLoading = true;
    else reload();
  });
}

/**
 * @param {string} message
 * @param {string} detail
 */
function showProblem(message, detail = "") {
  const parts = [make("p", {}, ...prose(message)), make("p", { className: "detail" }, detail)];
  // A screen reader would read the same words out again after each try.
  if (parts.every((part, index) => part.isEqualNode(problem.children[index]))) return;
  problem.replaceChildren(...parts);
}

/** @param {Unauthorized} error */
function askForToken({ message }) {
  const canSignIn = !signInButton.hidden;
  showProblem(
    `${token ? "The server did not take this token." : "This server needs a token."} ` +
      `${canSignIn ? "Press Sign in, or paste" : "Paste"} an API key or an access token into the Token box above, and press Enter. ` +
      "Paste only the secret: for the key `ann:s3cret`, that is `s3cret`.",
    // How to send the header is the page's business.
    message.includes("Authorization: Bearer") ? "" : message,
  );
  if (canSignIn) return signInButton.focus();
  tokenInput.focus();
  tokenInput.select();
}

/** Shows the button if the server signs people in. */
async function offerSignIn() {
  const issuer = await findIssuer();
  if (!issuer) return;
  signInButton.hidden = false;
  signInButton.addEventListener("click", async () => {
    try {
      tokenInput.value = await signIn(issuer);
      tokenInput.form?.requestSubmit();
    } catch (error) {
      showProblem(messageOf(error));
    }
  });
}

function wantedKey() {
  try {
    return decodeURI(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

function showItem() {
  const wanted = wantedKey();
  const items = catalog?.items ?? [];
  const item = items.find(({ key }) => key === (wanted || shownKey)) ?? (wanted ? undefined : items[0]);
  shownKey = item?.key ?? "";
  if (item) {
    const panel = panels.get(item.key) ?? new Panel(item, page);
    panels.set(item.key, panel);
    panel.open(item);
    if (!panel.element.checkVisibility()) {
      showOnStage(panel.element);
      stage.parentElement?.scrollTo(0, 0);
    }
  } else {
    const note = `This server shows you nothing${wanted && ` named ${wanted}`}.`;
    showOnStage(make("p", { className: "quiet" }, catalog ? note : ""));
  }
  page.showMarks();
}

/**
 * A frame that leaves the document starts afresh, so a panel with an app is only hidden.
 * @param {HTMLElement} element
 */
function showOnStage(element) {
  for (const other of stage.querySelectorAll(":scope > *")) {
    if (other === element) continue;
    if (other.querySelector("iframe")) other.setAttribute("hidden", "");
    else other.remove();
  }
  element.hidden = false;
  if (!element.isConnected) stage.prepend(element);
}

if (passOnAnswer()) {
  showOnStage(make("p", { className: "quiet" }, "You can close this window."));
} else if (keepsDigits) {
  find(document, "#connect", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    takeToken();
    reload();
  });
  tokenInput.addEventListener("change", () => tokenInput.form?.requestSubmit());
  bindKeys({
    filter: () => list.focusFilter(),
    submit: () => shownPanel()?.submit(),
    escape: () => shownPanel()?.escape(),
  });
  document.addEventListener("visibilitychange", listenForChanges);
  window.addEventListener("hashchange", () => {
    showItem();
    shownPanel()?.focus();
  });
  signInOffered = offerSignIn();
  reload();
} else {
  showProblem("This browser would round large integers, since it lacks `JSON.rawJSON`. Update it.");
}

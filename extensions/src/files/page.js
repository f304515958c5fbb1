// Sends the picked file to the page's own address. Only XMLHttpRequest reports an upload's progress.

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const picker = /** @type {HTMLInputElement} */ (document.querySelector("#file"));
const bar = /** @type {HTMLProgressElement} */ (document.querySelector("progress"));
const button = /** @type {HTMLButtonElement} */ (document.querySelector("button"));
const statusLine = /** @type {HTMLElement} */ (document.querySelector("#status"));

/**
 * @param {string} text
 * @param {boolean} isSending
 */
function show(text, isSending) {
  statusLine.textContent = text;
  bar.hidden = !isSending;
  picker.disabled = isSending;
  button.disabled = isSending;
}

/** @param {File} file */
function send(file) {
  const url = new URL(location.href);
  url.searchParams.set("name", file.name);
  const request = new XMLHttpRequest();
  request.open("PUT", url);
  request.responseType = "json";
  request.upload.addEventListener("progress", ({ loaded, total }) => (bar.value = total ? loaded / total : 0));
  request.addEventListener("loadend", () => {
    if (request.status === 201) {
      form.hidden = true;
      show(`${file.name} has arrived. Close this page, and say so in your conversation.`, false);
    } else {
      show(request.response?.error?.message ?? "The file did not get through. Try again.", false);
    }
  });
  bar.value = 0;
  show("Sending…", true);
  request.send(file);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const file = picker.files?.[0];
  if (!file) return;
  if (file.size > Number(form.dataset.maxBytes)) show(`${file.name} is too large.`, false);
  else send(file);
});

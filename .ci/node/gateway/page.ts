// An app on the official SDK, which calls its tool by the upstream's name. It runs in the browser.

import { App } from "@modelcontextprotocol/ext-apps";

const app = new App({ name: "sums", version: "1" });
void app
  .connect()
  .then(() => app.callServerTool({ name: "add", arguments: { a: 2, b: 3 } }))
  .then(JSON.stringify, String)
  .then((answer) => void (document.body.textContent = `Answer: ${answer}`));

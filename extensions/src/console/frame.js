// The script of an app's frame, which becomes the page that the console sends, under its policy.

addEventListener("message", ({ source, data }) => {
  if (source !== parent || data.method !== "ui/notifications/sandbox-resource-ready") return;
  const policy = { httpEquiv: "Content-Security-Policy", content: data.params.policy };
  document.head.append(Object.assign(document.createElement("meta"), policy));
  document.open();
  document.write(data.params.html);
  document.close();
});
onload = () => parent.postMessage({ jsonrpc: "2.0", method: "ui/notifications/sandbox-proxy-ready" }, "*");

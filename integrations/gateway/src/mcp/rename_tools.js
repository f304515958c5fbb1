// The gateway puts this before an upstream's app, which calls its tools by the upstream's names.

/** @param {Map<string, string>} servedNames */
// oxlint-disable-next-line no-unused-vars
function toolrackRenameTools(servedNames) {
  // The host's window has another origin, so its `postMessage` cannot be replaced, but `parent` can.
  const host = window.parent;
  const renamingHost = {
    /** @type {(message: any, ...rest: any[]) => void} */
    postMessage(message, ...rest) {
      const name = message?.method === "tools/call" && servedNames.get(message.params?.name);
      host.postMessage(name ? { ...message, params: { ...message.params, name } } : message, ...rest);
    },
  };
  Object.defineProperty(window, "parent", { value: renamingHost, configurable: true, writable: true });

  // A page takes a message only if its `source` is `parent`.
  const source = Object.getOwnPropertyDescriptor(MessageEvent.prototype, "source");
  Object.defineProperty(MessageEvent.prototype, "source", {
    get() {
      const sender = source?.get?.call(this);
      return sender === host ? renamingHost : sender;
    },
  });
}

// A host page made of the official client and `AppBridge`. It runs in the browser.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { AppBridge, getToolUiResourceUri, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

export interface Host {
  showApp(endpoint: string, tool: string, values: Record<string, unknown>): Promise<void>;
  bridge: AppBridge;
}

const host = globalThis as unknown as Host;

host.showApp = async (endpoint, name, values) => {
  const identity = { name: "toolrack-check", version: "1" };
  const client = new Client(identity, { versionNegotiation: { mode: "auto" } });
  await client.connect(new StreamableHTTPClientTransport(new URL(endpoint)));
  const tool = (await client.listTools()).tools.find((tool) => tool.name === name);
  const [page] = (await client.readResource({ uri: (tool && getToolUiResourceUri(tool)) ?? "" })).contents;
  const result = await client.callTool({ name, arguments: values });

  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.sandbox.add("allow-scripts");
  frame.style.cssText = "width: 100%; max-width: 44rem; border: 0";
  const bridge = new AppBridge(client, identity, { serverTools: {} }, { hostContext: { theme: "dark" } });
  bridge.onsizechange = ({ height }) => void (frame.style.height = `${height}px`);
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: values });
    await bridge.sendToolResult(result);
  };
  await bridge.connect(new PostMessageTransport(frame.contentWindow!, frame.contentWindow!));
  frame.srcdoc = "text" in page ? page.text : "";
  host.bridge = bridge;
};

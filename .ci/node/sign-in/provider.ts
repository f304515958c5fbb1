// What the two identity providers have in common: their app, their users and their login page.

import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";

export const APP = { id: "app", secret: "app-secret" };

/** The rules admit Ada and Bob, and not Eve. */
export type User = "ada" | "bob" | "eve";

export interface IdentityProvider {
  url: string;
  /** The name that `ctx.access_token` takes. */
  service: string;
  settings: Record<string, string>;
  callerOf(user: User): string;
  /** Whose access token this is, if it is a live one. */
  ownerOf(token: string): Promise<string | undefined>;
}

export const formOf = async (request: IncomingMessage): Promise<URLSearchParams> => new URLSearchParams(await text(request));

export function showLogin(response: ServerResponse): void {
  // As at real providers, this cuts a pop-up off from the window that opened it.
  response.writeHead(200, { "Content-Type": "text/html", "Cross-Origin-Opener-Policy": "same-origin" });
  response.end('<!doctype html><title>Log in</title><form method="post"><label>Login <input name="login"></label><button>Log in</button></form>');
}

/** The servers are at 127.0.0.1, so this name makes the provider another site, with cookies of its own. */
export const asOtherSite = (url: string): string => url.replace("127.0.0.1", "localhost");

// What a person does in the browser.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { button, field } from "../console/page.ts";
import type { User } from "./provider.ts";

export async function logIn(page: Page, user: User): Promise<void> {
  await field(page, "Login").fill(user);
  await button(page, "Log in").click();
}

/** Opens a client's link, allows the client of this name, and logs in at the provider. */
export async function consent(page: Page, link: string, client: string, user: User): Promise<void> {
  await page.goto(link);
  await page.getByRole("main").getByText(client).first().waitFor();
  await button(page, "Allow").click();
  await logIn(page, user);
}

/** Runs a program, follows the link that it prints on a line of its own, and gives its other lines. */
export async function runSigningIn(command: string[], follow: (link: string) => Promise<void>): Promise<string[]> {
  const env = { PATH: process.env.PATH, NO_COLOR: "1" };
  const child = spawn(command[0], command.slice(1), { env, stdio: ["ignore", "pipe", "inherit"], timeout: 120_000 });
  const exited = once(child, "exit");
  const lines: string[] = [];
  try {
    for await (const line of createInterface({ input: child.stdout })) {
      if (/^http:\S+$/.test(line)) await follow(line);
      else lines.push(line);
    }
    assert.deepEqual(await exited, [0, null], lines.join("\n"));
  } finally {
    child.kill();
  }
  return lines;
}

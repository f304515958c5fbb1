// Chromium, and the steps that most tests take on the console's page.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { chromium, type Locator, type Page, type Route } from "playwright-core";
import { ANN, openFixture } from "./servers.ts";

const { CHROMIUM, SCREENSHOTS, PATH } = process.env;

// Playwright itself turns off background networking, updates and sync.
const ONLY_LOOPBACK = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"];
const launched = chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic", ...ONLY_LOOPBACK] });
after(async () => (await launched).close());

export const WIDE = { width: 1280, height: 860 };
export const NARROW = { width: 375, height: 740 };

/** A test on a page of its own, which fails on any page error or unexpected violation of a policy. */
export function drive(name: string, steps: (page: Page) => Promise<void>, expected = /^Failed to load/): void {
  test(name, async () => {
    const context = await (await launched).newContext({ viewport: WIDE });
    const page = await context.newPage();
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (message) => {
      // Chromium also logs each refusal and each lost connection, which some tests provoke.
      if (message.type() === "error" && !expected.test(message.text())) faults.push(message.text());
    });
    try {
      await steps(page);
    } finally {
      await context.close();
      assert.deepEqual(faults, []);
    }
  });
}

export const field = (page: Page, name: string): Locator => page.getByLabel(name, { exact: true });
export const button = (page: Page, name: string): Locator => page.getByRole("button", { name, exact: true });
export const warning = (page: Page, text: string | RegExp): Promise<void> => page.getByRole("alert").getByText(text).waitFor();
export const listed = (page: Page): Promise<string[]> => page.locator("nav a > span:first-child").allTextContents();
export const focused = (locator: Locator): Promise<void> => locator.and(locator.page().locator(":focus")).waitFor();

export async function open(page: Page, key: string, server = openFixture): Promise<void> {
  await page.goto(`${await server()}/console#${key}`);
  await page.locator(`nav a[aria-current][data-key="${key}"]`).waitFor();
}

export async function useToken(page: Page, token: string): Promise<void> {
  await field(page, "Token").fill(token);
  await page.keyboard.press("Enter");
}

export async function ended(page: Page, status: string): Promise<string> {
  await page.getByRole("status").getByText(status, { exact: true }).waitFor();
  return (await page.locator(".result").textContent()) ?? "";
}

export async function call(page: Page, status = "OK"): Promise<string> {
  await page.locator("button.call").click();
  return ended(page, status);
}

/** The parameters of each request with this method, from now on. */
export function requestsOf(page: Page, method: string): Record<string, unknown>[] {
  const sent: Record<string, unknown>[] = [];
  page.on("request", (request) => {
    if (request.headers()["mcp-method"] === method) sent.push(request.postDataJSON().params);
  });
  return sent;
}

/** Handles the requests with this method, in front of any earlier handler. */
export async function intercept(page: Page, method: string, handle: (route: Route) => unknown): Promise<void> {
  await page.route("**/mcp", (route) => (route.request().headers()["mcp-method"] === method ? handle(route) : route.fallback()));
}

/** Changes the server's results for one method on their way to the page. */
export async function rewrite<Result>(page: Page, method: string, change: (result: Result) => void): Promise<void> {
  await intercept(page, method, async (route) => {
    const json = await (await route.fetch()).json();
    change(json.result);
    await route.fulfill({ json });
  });
}

/** Runs the command that the page shows, and gives its output. */
export async function replay(page: Page): Promise<string> {
  const command = (await page.locator(".curl pre").textContent()) ?? "";
  assert.ok(!command.includes(ANN));
  return (await promisify(execFile)("sh", ["-c", command], { env: { PATH, MCP_TOKEN: ANN } })).stdout;
}

/** With SCREENSHOTS, saves a wide and a narrow picture. */
export async function snap(page: Page, name: string): Promise<void> {
  if (!SCREENSHOTS) return;
  const before = page.viewportSize() ?? WIDE;
  for (const size of [WIDE, NARROW]) {
    await page.setViewportSize(size);
    await page.waitForTimeout(200);
    await page.screenshot({ path: `${SCREENSHOTS}/${name}-${size.width}.png`, fullPage: true });
  }
  await page.setViewportSize(before);
}

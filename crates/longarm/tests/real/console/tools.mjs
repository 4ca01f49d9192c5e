// What the scripts here share: their input, the installed libraries, and a watched page.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

export const input = JSON.parse(process.argv[2]);
export const tools = process.env.LONGARM_TEST_TOOLS;
export const library = createRequire(`${tools}/console/`);

/** A script that gives what axe-core finds on a page, and says so if that scrolls sideways. */
export const AUDIT = `(async () => {
  ${readFileSync(library.resolve("axe-core/axe.min.js"), "utf8")}
  const { violations } = await window.axe.run({ preload: false, resultTypes: ["violations"] });
  const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => id + ": " + html));
  return document.documentElement.scrollWidth > innerWidth ? [...found, "it is too wide"] : found;
})()`;

export const PATIENCE_MS = 90_000;
/** Longer than a button that has appeared ignores taps. */
export const READING_MS = 800;
export const PHONE = { viewport: { width: 375, height: 780 }, isMobile: true, hasTouch: true };

/** A page whose `audit` fails on any console error so far, an axe-core finding, or sideways scrolling. */
export async function openPage(options) {
  const { chromium } = createRequire(`${tools}/browser/`)("playwright-core");
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  const context = await browser.newContext({ deviceScaleFactor: 1.5, reducedMotion: "reduce", ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  const errors = [];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));

  process.once("uncaughtException", async (error) => {
    console.error(error, `\nAt ${page.url()}:\n`, await page.locator("body").innerText().catch(String));
    process.exit(1);
  });

  async function audit(name, frame = page) {
    await page.screenshot({ path: `${tools}/screenshots/${name}.png` });
    assert.deepEqual(await frame.evaluate(AUDIT), [], name);
    assert.deepEqual(errors, [], name);
  }
  const button = (name) => page.getByRole("button", { name, exact: true });
  const sees = (text) => page.getByText(text).first().waitFor();
  return { browser, page, audit, button, sees };
}

/** A JSON-RPC call to the gateway. Gives the HTTP status if that refuses it. */
export async function rpc(token, method, params) {
  const response = await fetch(`${input.gateway}/mcp`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 0, method, params }),
  });
  return response.ok ? (await response.json()).result : response.status;
}

export const call = async (name, args, token = input.token) => (await rpc(token, "tools/call", { name, arguments: args })).structuredContent;

export async function eventually(check) {
  for (;;) {
    const found = await check();
    if (found) return found;
    await sleep(50);
  }
}

export async function signIn(page, address = input.gateway) {
  await page.goto(address);
  await page.locator("[name=username]").fill(input.account);
  await page.locator("[name=password]").fill(input.password);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.waitForURL((url) => url.pathname !== "/sign-in");
}

/** Follows a preview's link as its owner, on a phone, through signing in and the warning. */
export async function openPreview() {
  const opened = await openPage(PHONE);
  const { page, audit } = opened;
  await signIn(page, input.link);
  if (page.url() === input.link) {
    await audit("preview-warning");
    await page.getByRole("button", { name: "Agree and open" }).click();
  }
  await page.waitForURL((url) => url.origin !== new URL(input.link).origin && url.pathname === "/");
  return opened;
}

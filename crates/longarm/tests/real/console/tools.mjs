// What the scripts here share: their input, the installed libraries, and a watched page.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

export const input = JSON.parse(process.argv[2]);
export const tools = process.env.LONGARM_TEST_TOOLS;
export const library = createRequire(`${tools}/console/`);

/** A page whose `audit` fails on any console error so far, a serious axe-core finding, or sideways scrolling. */
export async function openPage(options) {
  const { chromium } = createRequire(`${tools}/browser/`)("playwright-core");
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  const context = await browser.newContext({ deviceScaleFactor: 1.5, reducedMotion: "reduce", ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(90_000);
  const errors = [];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));

  async function audit(name, frame = page) {
    await page.screenshot({ path: `${tools}/screenshots/${name}.png` });
    await frame.evaluate(readFileSync(library.resolve("axe-core/axe.min.js"), "utf8"));
    const { violations } = await frame.evaluate(() => axe.run({ preload: false, resultTypes: ["violations"] }));
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    assert.deepEqual(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)), [], name);
    assert.ok(await frame.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    assert.deepEqual(errors, [], name);
  }
  return { browser, page, audit };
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

/** Follows a preview's link as its owner, on a phone, through signing in and the warning. */
export async function openPreview() {
  const opened = await openPage({ viewport: { width: 375, height: 780 }, isMobile: true, hasTouch: true });
  const { page, audit } = opened;
  await page.goto(input.link);
  await page.locator("[name=username]").fill(input.account);
  await page.locator("[name=password]").fill(input.password);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.waitForURL((url) => url.pathname !== "/sign-in");
  if (page.url() === input.link) {
    await audit("preview-warning");
    await page.getByRole("button", { name: "Agree and open" }).click();
  }
  await page.waitForURL((url) => url.origin !== new URL(input.link).origin && url.pathname === "/");
  return opened;
}

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const { PASSWORD, PASSWORD_LINK, AUTHORIZATION_URL, PAIRING_LINK } = process.env;
const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
const width = 360;
const context = await browser.newContext({ viewport: { width, height: 740 }, javaScriptEnabled: false });
const page = await context.newPage();
const press = async (name) => {
  assert.ok((await page.evaluate("document.documentElement.scrollWidth")) <= width, `${page.url()} is too wide`);
  await page.getByRole("button", { name, exact: true }).click();
};

await page.goto(PASSWORD_LINK);
await page.getByLabel("Password").fill(PASSWORD);
await press("Set the password");
await page.waitForURL((url) => url.pathname === "/");
const session = (await context.cookies()).find((cookie) => cookie.name === "longarm_session");
assert.ok(session.httpOnly && session.sameSite === "Lax");
await context.clearCookies();

await page.goto(AUTHORIZATION_URL);
await page.getByLabel("Account").fill("new");
await page.getByLabel("Password").fill(PASSWORD);
await press("Sign in");
await page.getByRole("heading", { name: "Connect Test app" }).waitFor();
await page.locator("[value=shell]").uncheck();
await press("Allow");
await page.getByText("back in the app").waitFor();
console.log(new URL(page.url()).searchParams.get("code"));

await page.goto(PAIRING_LINK);
await page.getByText(new URL(PAIRING_LINK).searchParams.get("code")).waitFor();
await press("Pair");
await page.getByText("Laptop is paired").waitFor();
await browser.close();

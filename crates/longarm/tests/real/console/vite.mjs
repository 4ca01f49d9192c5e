// A Vite app with no configuration, through its preview.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { input, openPreview } from "./tools.mjs";

const { browser, page } = await openPreview();
const connected = page.waitForEvent("console", (message) => message.text() === "[vite] connected.");
await page.reload();
await connected;
await page.getByRole("heading", { name: "First" }).waitFor();

await page.evaluate(() => (window.isSamePage = true));
writeFileSync(`${input.folder}/style.css`, "h1 { color: rgb(4, 5, 6) }");
await page.waitForFunction(() => getComputedStyle(document.querySelector("h1")).color === "rgb(4, 5, 6)");
assert.ok(await page.evaluate(() => window.isSamePage));

writeFileSync(`${input.folder}/main.js`, "document.querySelector('h1').textContent = 'Second';");
await page.getByRole("heading", { name: "Second" }).waitFor();
await browser.close();

// A person's first hour, from the link that sets their password. Screenshots are left under the test tools.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { call, input, openPage, rpc } from "./tools.mjs";

const { browser, page, audit, button, sees } = await openPage({ viewport: input.viewport, colorScheme: input.scheme });
const check = (name) => audit(`${input.name}-${name}`);
const longarm = (...words) => execFileSync(input.longarm, words);
async function goTo(...tabs) {
  for (const tab of tabs) {
    await page.getByRole("navigation").getByRole("link", { name: tab }).click();
    await page.locator("nav [aria-current]", { hasText: tab }).waitFor();
    await page.waitForLoadState();
  }
}

// The first sign-in.
await page.goto(input.link);
await page.getByLabel("Password").fill("a test password");
await button("Set the password").click();
await sees("Three steps to a first result");
await check("welcome");
await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
await button("Copy the MCP URL").click();
await sees("Copied");
assert.equal(await page.evaluate(() => navigator.clipboard.readText()), `${input.gateway}/mcp`);

// Pairing.
const pairing = spawn(input.longarm, ["device", "pair", input.gateway, "--name", "Studio PC"]);
const paired = once(pairing, "exit");
const printed = createInterface(pairing.stdout);
const code = await new Promise((found) => {
  printed.on("line", (line) => line.includes("shows the code") && found(line.split(" ").at(-1).slice(0, -1)));
});
await page.getByRole("link", { name: "enter the code" }).click();
await page.getByLabel("The code").fill(code);
await button("Continue").click();
await button("Pair").waitFor();
await check("pair");
await button("Pair").click();
assert.deepEqual(await paired, [0, null]);
await sees("Studio PC is paired");
await goTo("Home");
await sees("Not started yet");
const folder = `${process.env.HOME}/shop`;
mkdirSync(folder);
longarm("device", "allow", folder);
longarm("device", "agent", "add", "demo-agent", "--", "node", `${import.meta.dirname}/staged_agent.mjs`, input.agent);
spawn(input.longarm, ["device", "run", "--no-discovery", "--no-sandbox"], { stdio: "ignore" }).unref();
await page.getByText("Online", { exact: true }).waitFor();

// An app signs in.
const callback = createServer((_, response) => response.end("Connected")).listen(0, "127.0.0.1").unref();
await once(callback, "listening");
const redirect_uri = `http://127.0.0.1:${callback.address().port}/callback`;
const post = async (path, body, headers) => (await fetch(input.gateway + path, { method: "POST", body, headers })).json();
const client = { client_name: "Chat app", redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" };
const { client_id } = await post("/oauth/register", JSON.stringify(client), { "content-type": "application/json" });
const code_verifier = "v".repeat(50);
const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
const request = { client_id, redirect_uri, response_type: "code", code_challenge, code_challenge_method: "S256" };
await page.goto(`${input.gateway}/oauth/authorize?${new URLSearchParams(request)}`);
await check("consent");
await page.getByLabel("Run coding agents").press("Enter");
await page.waitForURL((url) => url.href.startsWith(redirect_uri));
const grant = { grant_type: "authorization_code", code: new URL(page.url()).searchParams.get("code"), code_verifier };
const { access_token } = await post("/oauth/token", new URLSearchParams({ ...grant, client_id, redirect_uri }));
const ask = (name, args) => call(name, args, access_token);

// A turn appears and unfolds with no reload.
await page.goto(input.gateway);
const { workspace_id } = (await ask("list_devices", {})).devices[0].workspaces[0];
await ask("file_write", { workspace_id, path: "NOTES.md", content: "Totals are a cent short.\n" });
await ask("file_read", { workspace_id, path: "missing.txt" });
const message = "Some invoice totals are one cent short. Find out why and fix it.";
await ask("agent_send", { workspace_id, message, wait_seconds: 0 });
await page.getByRole("link", { name: message }).click();
await page.locator(".prose strong", { hasText: "truncates" }).waitFor();
const followUp = page.getByLabel("Follow-up message");
await followUp.fill("Half-typed");
writeFileSync(`${folder}/go`, "");
await page.locator(".diff .added", { hasText: "ROUND_HALF_UP" }).waitFor();
await sees("41,200 of 200,000 tokens");
await button("Allow once").waitFor();
assert.equal(await followUp.inputValue(), "Half-typed");
await followUp.clear();
await followUp.blur();
await check("turn");

// The approval, by keyboard.
await goTo("Home");
await page.getByRole("link", { name: "Review" }).waitFor();
await check("home");
await page.getByRole("link", { name: "Review" }).click();
await sees("Allow this?");
await check("approval");
await button("Allow once").press("Enter");
await page.getByRole("status").getByText("Completed").waitFor();

// Hostile words from the agent, and a cancel.
const hostile = "<img src=x onerror=alert(1)> [run](javascript:alert(1)) ![](http://127.0.0.1:1/pixel)\n\n| a | b |\n|:-:|--:|\n| 1 | 2 |";
await followUp.fill(`[[say ${hostile}\n\n${"wide".repeat(80)}]][[wait never]]`);
await button("Send").click();
await page.locator(".prose table").waitFor();
await button("Cancel").click();
await page.getByRole("status").getByText("Cancelled").waitFor();
await page.getByRole("link", { name: "Details" }).last().click();
await page.getByText("Arguments and result").click();
await check("task");

// The other pages.
await goTo("Settings");
await page.getByLabel("Remark").fill("the tower upstairs");
await Promise.all([page.waitForEvent("load"), button("Save").click()]);
await check("computers");
await goTo("Activity");
await check("activity");
await page.getByText("Filter", { exact: true }).click();
await page.getByLabel("Outcome").selectOption("failed");
await Promise.all([page.waitForEvent("load"), button("Apply").click()]);
await sees("not_found");
await check("activity-filtered");
await goTo("Notifications");
await page.getByText("ntfy", { exact: true }).click();
await check("notifications");
await page.getByRole("link", { name: "Account:" }).click();
await page.getByText("Change your password").click();
await check("account");
await page.getByRole("link", { name: "Set up a second factor" }).click();
await button("Turn it on").waitFor();
await check("second-factor");

// The app is revoked.
await goTo("Apps");
await page.getByText("Create a token").click();
await page.locator("summary", { hasText: "Revoke" }).click();
await check("apps");
await button("Yes, revoke it").click();
await sees("No app is connected");
assert.equal(await rpc(access_token, "tools/list", {}), 401);
await browser.close();

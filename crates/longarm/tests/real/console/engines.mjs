// The main pages in Firefox or WebKit, through WebDriver.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { AUDIT, PATIENCE_MS, READING_MS, eventually, input, tools } from "./tools.mjs";

const { engine, port, gateway } = input;
const [server, capabilities] = {
  firefox: [[`${tools}/geckodriver/bin/geckodriver`], { "moz:firefoxOptions": { args: ["-headless"] } }],
  webkit: [["xvfb-run", "-a", "-s", "-screen 0 1024x1024x24", "WebKitWebDriver"], {}],
}[engine];
// It ends with the test's namespace.
spawn(server[0], [...server.slice(1), `--port=${port}`], { stdio: "ignore" }).unref();

let address = `http://127.0.0.1:${port}`;
async function drive(path, body) {
  const response = await fetch(address + path, { method: body ? "POST" : "GET", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  const { value } = await response.json();
  assert.ok(response.ok, `${path}: ${JSON.stringify(value)}`);
  return value;
}
await eventually(() => drive("/status").catch(() => false));
const timeouts = { script: PATIENCE_MS };
address += `/session/${(await drive("/session", { capabilities: { alwaysMatch: { ...capabilities, timeouts } } })).sessionId}`;
await drive("/window/rect", { width: 500, height: 900 });

const go = (path) => drive("/url", { url: gateway + path });
async function find(value) {
  // A search fails while a page loads.
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(100)) {
    const found = await drive("/element", { using: "xpath", value }).catch(() => undefined);
    if (found) return `/element/${Object.values(found)[0]}`;
  }
  assert.fail(`${value} is not on this page: ${await evaluate("document.body.innerText")}`);
}
const sees = (words) => find(`//main//*[contains(text(), "${words}")]`);
const type = async (name, text) => drive(`${await find(`//*[@name="${name}"]`)}/value`, { text });
const evaluate = (code) => drive("/execute/sync", { script: `return ${code}`, args: [] });
async function press(words) {
  const path = `//*[self::button or self::summary or self::a][contains(., "${words}")]`;
  const element = await find(path);
  await sleep(READING_MS);
  await evaluate(`document.evaluate('${path}', document).iterateNext().scrollIntoView({ block: "center" })`);
  await drive(`${element}/click`, {});
}
async function audit(name) {
  writeFileSync(`${tools}/screenshots/${engine}-${name}.png`, await drive("/screenshot"), "base64");
  assert.deepEqual(await evaluate(AUDIT), [], name);
}

await go("/new");
await audit("sign-in");
await type("username", input.account);
await type("password", input.password);
await press("Sign in");
await type("message", "[[wait ../go]][[question Which wall?]][[ask make deploy]][[append wall.txt blue]]");
await audit("new");
await press("Start");

// From here the page is live. A button that it gains ignores taps at first.
await sees("Running");
await evaluate(`void new MutationObserver(() => {
  const button = document.querySelector(".decide button");
  if (button) window.guard ??= getComputedStyle(button).pointerEvents;
}).observe(document.body, { subtree: true, childList: true })`);
writeFileSync(`${input.folder}/../go`, "");
await find('//button[.="Blue"]');
assert.equal(await evaluate("window.guard"), "none");
await audit("question");
await press("Blue");
await press("Allow once");
await press("Diff and undo");
await sees("What this task changed");
await audit("changes");
await press("Undo");
await press("Yes, undo it");
await sees("Restored: wall.txt");

await go("/conversations?q=walrus");
await find(`//a[@href="/tasks/${input.earlier}"]`);
for (const page of ["", "conversations", "projects", "devices", "schedules", "notifications", "apps", "activity", "account"]) {
  await go(`/${page}`);
  await audit(page || "home");
}
await fetch(address, { method: "DELETE" });

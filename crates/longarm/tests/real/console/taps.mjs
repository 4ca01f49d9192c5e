// Double taps with real pauses, Back, and sessions that end, on a phone whose link has `input.latency`.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { PHONE, READING_MS, call, eventually, input, openPage, signIn } from "./tools.mjs";

const { browser, page, button, sees } = await openPage(PHONE);
const { gateway, workspace_id, folder, latency } = input;
await page.addInitScript(() => {
  const age = ({ timeStamp }) => timeStamp - performance.getEntriesByType("navigation")[0].responseStart;
  addEventListener("touchend", (event) => sessionStorage.setItem("age", age(event)), true);
});
await signIn(page);
const devtools = await page.context().newCDPSession(page);
await devtools.send("Network.enable");
const throughput = latency ? 50_000 : -1;
const setOffline = (offline) =>
  devtools.send("Network.emulateNetworkConditions", { offline, latency, downloadThroughput: throughput, uploadThroughput: throughput });
await setOffline(false);

const status = async ({ task_id }) => (await call("task_status", { task_id, wait_seconds: 0 })).status;
const reaches = (task, wanted) => eventually(async () => (await status(task)) === wanted);
const send = (message) => call("agent_send", { workspace_id, message, wait_seconds: 0 });
const cancel = async (task) => (await call("task_cancel", { task_id: task.task_id }), reaches(task, "cancelled"));
const middle = (target) =>
  target.evaluate((element) => {
    element.scrollIntoView({ block: "center" });
    const { x, y, width, height } = element.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  });

/** Two taps at one point, whatever is under the second. */
async function doubleTap(target, pause) {
  await sleep(READING_MS);
  const point = await middle(target);
  await page.touchscreen.tap(...point);
  await sleep(pause);
  await page.touchscreen.tap(...point);
}

/**
 * The worst case: the second tap lands on `danger` as soon as the next page has it. `prepare` gives a task and what to
 * tap first. A round in which a busy machine made the second tap late proves nothing, and is played again.
 */
async function secondTapMisses(danger, standing, prepare) {
  for (;;) {
    const [task, first] = await prepare();
    await sleep(READING_MS);
    await Promise.all([page.waitForEvent("domcontentloaded"), page.touchscreen.tap(...(await middle(first))), sleep(200)]);
    await page.touchscreen.tap(...(await middle(danger)));
    await sleep(READING_MS + 2 * latency);
    await page.waitForLoadState();
    const wasInTime = (await page.evaluate(() => sessionStorage.getItem("age"))) < 650;
    if (wasInTime) assert.equal(await status(task), standing);
    await cancel(task);
    if (wasInTime) return;
  }
}

// Review, then Allow once.
await secondTapMisses(button("Allow once"), "needs_approval", async () => {
  const task = await send("[[ask make deploy]][[wait never]]");
  await reaches(task, "needs_approval");
  await page.goto(gateway);
  return [task, page.getByRole("link", { name: "Review" })];
});

// Allow once, then Cancel.
await secondTapMisses(button("Cancel"), "running", async () => {
  const task = await send("[[ask make deploy]][[wait never]]");
  await reaches(task, "needs_approval");
  await page.goto((await call("task_status", { task_id: task.task_id })).approval.url);
  return [task, button("Allow once")];
});

// A running row, then Cancel.
await secondTapMisses(button("Cancel"), "running", async () => {
  const task = await send("[[wait never]]");
  await reaches(task, "running");
  await page.goto(gateway);
  return [task, page.locator("#running a")];
});

// Send, twice at each pause, and then Back.
const message = page.getByLabel("Follow-up message");
for (const pause of [200, 300, 400]) {
  await message.fill(`[[wait go-${pause}]][[append sent ${pause}]]`);
  await doubleTap(button("Send"), pause);
  await page.locator(".under-way", { hasText: `go-${pause}` }).waitFor();
  await sleep(READING_MS);
  writeFileSync(`${folder}/go-${pause}`, "");
  await page.locator(".turn", { hasText: `go-${pause}` }).getByText("Completed").waitFor();
}
await page.goBack();
await page.reload();
assert.equal(await message.inputValue(), "");
assert.equal(readFileSync(`${folder}/sent`, "utf8"), "200\n300\n400\n");

// With no network, the page stays.
await page.goForward();
await message.fill("Later");
await setOffline(true);
await button("Send").tap();
await sees("This was not sent");
await setOffline(false);

// Forms that make or change a secret.
await page.goto(`${gateway}/apps`);
await page.getByText("Create a token").click();
await page.getByLabel("Name").fill("Laptop");
await doubleTap(button("Create the token"), 300);
await sees("only once");
await page.reload();
assert.equal(await page.getByRole("heading", { name: "Laptop" }).count(), 1);
await page.goto(`${gateway}/account`);
await page.getByText("Change your password").click();
await page.getByLabel("Current password").fill("a wrong guess");
await page.getByLabel("New password").fill("another password");
await button("Change the password").tap();
await sees("not your current password");
await page.reload();
await page.getByText("Change your password").click();
await page.getByLabel("Current password").fill(input.password);
await page.getByLabel("New password").fill("another password");
await doubleTap(button("Change the password"), 200);
await sees("Your password is changed");

// The session ends under a live page, with a message half typed.
const task = await send("Hello");
await page.goto(`${gateway}/tasks/${task.task_id}`);
await message.fill("[[append late yes]]");
await page.context().request.post(`${gateway}/sign-out`);
await send("Anything that changes the page");
await sees("You are signed out");
await button("Send").tap();
await page.getByLabel("Account").fill(input.account);
await page.getByLabel("Password").fill("another password");
await button("Sign in").tap();
assert.equal(await message.inputValue(), "[[append late yes]]");
assert.ok(!existsSync(`${folder}/late`));
await browser.close();

// From New task to a merged pull request, on a phone, in the sandbox. Screenshots are left under the test tools.
import assert from "node:assert/strict";
import { PHONE, input, openPage, signIn } from "./tools.mjs";

const { browser, page, audit, button, sees } = await openPage(PHONE);
const link = (name) => page.getByRole("link", { name }).last();
const lastTurnIs = (state) => page.locator(".turn:last-of-type").getByRole("status").getByText(state).waitFor();
async function check(name) {
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await audit(`job-${name}-${colorScheme}`);
  }
}
async function confirm(what, answer) {
  await page.locator("summary", { hasText: what }).tap();
  await button(answer).tap();
}
async function allowUntil(done) {
  for (const either = done.or(button("Allow once")).first(); (await either.waitFor(), !(await done.isVisible())); ) {
    await Promise.all([page.waitForEvent("load"), button("Allow once").tap()]);
  }
}

await signIn(page);
await link("Projects").tap();
await sees("main");
await check("projects");
await link("New task in").tap();
await page.getByLabel("What should it do?").fill("[[question Round up or to the nearest?]][[run sed -i s/int/round/ billing/vat.py]]");
await page.getByLabel("In a worktree").check();
await page.getByLabel("Branch", { exact: true }).fill("round-totals");
await page.getByLabel("Attach photos or files").setInputFiles({ name: "invoice.png", mimeType: "image/png", buffer: await page.screenshot() });
await check("new");
await button("Start").tap();

await button("Blue").waitFor();
await check("question");
await button("Blue").tap();
await lastTurnIs("Completed");
await link("Diff and undo").tap();
await page.locator("label.added", { hasText: "round(" }).tap();
await page.getByLabel("Comment on this line").fill("[[append notes.txt a stray note]]");
await check("comment");
await button("Send").tap();

await page.getByText("About billing/vat.py, line 2").last().waitFor();
await lastTurnIs("Completed");
await link("Diff and undo").tap();
await sees("a stray note");
await confirm("Undo", "Yes, undo it");
await sees("Restored: notes.txt");

await link("Conversations").tap();
await page.getByRole("searchbox").fill("nearest");
await Promise.all([page.waitForEvent("load"), button("Search").tap()]);
await check("conversations");
await link("Round up or").tap();
await link("All changes").tap();
await page.getByLabel("Commit message").fill("Round invoice totals");
assert.equal(await page.locator("details.change").count(), 1);
await check("changes");
await button("Pull request").tap();
await button("Allow once").waitFor();
await check("approval");
await allowUntil(link("Pull request #1"));

await link("All changes").tap();
await sees("Pull request #1");
await check("pull-request");
await confirm("Merge", "Yes, merge it");
await allowUntil(page.getByText("Merged round-totals into"));
await check("merged");
await link("All changes").tap();
await page.getByText("Merged", { exact: true }).waitFor();
assert.equal(await page.getByLabel("Commit message").count(), 0);
await confirm("Close", "Yes, close it");
await lastTurnIs("Completed");
await browser.close();

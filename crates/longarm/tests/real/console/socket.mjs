// A WebSocket through a preview.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { input, openPreview } from "./tools.mjs";

writeFileSync(`${input.folder}/index.html`, "<h1>Chat</h1>");
const { browser, page } = await openPreview();
const echo = await page.evaluate(async () => {
  const socket = new WebSocket("/socket");
  socket.onopen = () => socket.send("there and back");
  return new Promise((resolve) => (socket.onmessage = socket.onerror = ({ data }) => resolve(data)));
});
assert.equal(echo, "there and back");
await browser.close();

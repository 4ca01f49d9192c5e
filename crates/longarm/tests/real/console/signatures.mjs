// Checks each post with the Standard Webhooks reference library.
import assert from "node:assert/strict";
import { input, library } from "./tools.mjs";

const { Webhook } = library("standardwebhooks");
const webhook = new Webhook(input.secret);
assert.ok(input.posts.length >= 4);
for (const { body, headers } of input.posts) {
  assert.deepEqual(webhook.verify(body, headers), JSON.parse(body));
  assert.throws(() => webhook.verify(`${body} `, headers));
}

// Plays a push service, and the part of a browser that talks to one. Node's own cryptography checks the gateway's.
import assert from "node:assert/strict";
import { createDecipheriv, createECDH, hkdfSync, randomBytes, subtle } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { PHONE, call, input, openPage, signIn } from "./tools.mjs";

const service = createServer().listen(input.port, "127.0.0.1").unref();
const origin = `http://127.0.0.1:${input.port}`;
const [pair, auth] = [createECDH("prime256v1"), randomBytes(16)];
const keys = { p256dh: pair.generateKeys("base64url"), auth: auth.toString("base64url") };

/** RFC 8291. */
function decrypt(body) {
  const derive = (secret, salt, info, length) => Buffer.from(hkdfSync("sha256", secret, salt, info, length));
  const [salt, sender, sealed] = [body.subarray(0, 16), body.subarray(21, 86), body.subarray(86)];
  const info = Buffer.concat([Buffer.from("WebPush: info\0"), pair.getPublicKey(), sender]);
  const secret = derive(pair.computeSecret(sender), auth, info, 32);
  const [key, nonce] = [["aes128gcm", 16], ["nonce", 12]].map(([name, length]) => derive(secret, salt, `Content-Encoding: ${name}\0`, length));
  const cipher = createDecipheriv("aes-128-gcm", key, nonce).setAuthTag(sealed.subarray(-16));
  const padded = Buffer.concat([cipher.update(sealed.subarray(0, -16)), cipher.final()]);
  return padded.subarray(0, padded.lastIndexOf(2)).toString();
}

/** RFC 8292. */
async function checkSender(authorization, expectedKey) {
  const [, signed, claims, signature, key] = authorization.match(/^vapid t=([^.]+\.([^.]+))\.([^,]+), ?k=(.+)$/);
  const [algorithm, bytes] = [{ name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }, (text) => Buffer.from(text, "base64url")];
  assert.equal(key, expectedKey);
  const verifier = await subtle.importKey("raw", bytes(key), algorithm, false, ["verify"]);
  assert.ok(await subtle.verify(algorithm, verifier, bytes(signature), Buffer.from(signed)));
  const { aud, exp, sub } = JSON.parse(bytes(claims));
  const hours = (exp - Date.now() / 1000) / 3600;
  assert.ok(aud === origin && hours > 0 && hours <= 24 && sub === input.gateway);
}

const { browser, page, button, sees } = await openPage({ ...PHONE, permissions: ["notifications"] });
await page.addInitScript((subscription) => {
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    sessionStorage.setItem("sender", applicationServerKey);
    return { toJSON: () => subscription };
  };
}, { endpoint: `${origin}/one-browser`, keys });
await signIn(page, `${input.gateway}/notifications`);
const devtools = await page.context().newCDPSession(page);
const { installabilityErrors } = await devtools.send("Page.getInstallabilityErrors");
assert.deepEqual(installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito"), []);
const registered = once(devtools, "ServiceWorker.workerRegistrationUpdated");
await button("Notify me on this device").tap();
await sees("Push to Chrome");
await devtools.send("ServiceWorker.enable");

const arrival = once(service, "request");
const command = `echo ${"é".repeat(5000)}`;
const { approval } = await call("shell_run", { workspace_id: input.workspace_id, command });
const [request, response] = await arrival;
const [body, { headers }] = [await buffer(request), request];
response.writeHead(201).end();
await checkSender(headers.authorization, await page.evaluate(() => sessionStorage.getItem("sender")));
assert.deepEqual([headers["content-encoding"], headers.urgency, headers.ttl], ["aes128gcm", "high", "86400"]);
assert.ok(body.length <= 4096);

const { registrationId } = (await registered)[0].registrations[0];
const [worker] = page.context().serviceWorkers();
// Chromium can forget a notification that is asked for while it is being shown, so ask only afterwards.
await worker.evaluate(() => {
  const show = self.registration.showNotification.bind(self.registration);
  self.shown = new Promise((resolve) => (self.registration.showNotification = (...what) => show(...what).then(resolve)));
});
await devtools.send("ServiceWorker.deliverPushMessage", { origin: input.gateway, registrationId, data: decrypt(body) });
const shown = await worker.evaluate(async () => {
  await self.shown;
  const [notification] = await self.registration.getNotifications();
  // Only a person's own tap may open a window.
  const opened = new Promise((resolve) => (self.clients.openWindow = async (url) => resolve(url)));
  self.dispatchEvent(new NotificationEvent("notificationclick", { notification }));
  return [notification.title, notification.body, await opened];
});
assert.deepEqual(shown, ["Needs approval", "“Run a command” on Home PC is waiting for your approval.", approval.url]);

// A subscription that has ended is forgotten.
service.on("request", (_, gone) => gone.writeHead(410).end());
await button("Send a test").tap();
await sees("has ended its subscription");
await browser.close();

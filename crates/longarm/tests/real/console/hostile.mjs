// Does from inside a preview what its code must not be able to do.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { input, openPreview } from "./tools.mjs";

const { browser, page } = await openPreview();
const [context, own] = [page.context(), page.url()];
const second = await context.newPage();
await second.goto(input.other);
await second.getByRole("heading", { name: "Hostile" }).waitFor();
const other = second.url();
assert.notEqual(other, own);
writeFileSync(`${input.folder}/worker.js`, "");

// Each attempt gives whether it worked.
const worked = await page.evaluate(
  async ({ gateway, approval, download, far, other }) => {
    const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
    const loads = (element) => new Promise((end) => ((element.onload = element.onopen = () => end(true)), (element.onerror = () => end(false))));
    const post = (url) => fetch(url, { method: "POST", mode: "no-cors", credentials: "include", body: new URLSearchParams("decision=allow") });
    const readWindow = async (opened) => {
      await new Promise((end) => setTimeout(end, 1000));
      return opened.document.body.innerText.includes("touch escaped");
    };
    const attempts = {
      // The time zone is no secret: any page can ask the browser for it.
      "reads our cookies": () => /longarm(?!_zone=)/.test(document.cookie),
      "is sent our cookies": async () => (await (await fetch("/echo")).text()).includes("longarm"),
      "reads the console": () => fetch(gateway, { credentials: "include" }),
      "reads the console on its own origin": async () => (await fetch("/tasks")).ok,
      "approves by a request": () => post(approval),
      "frames the approval": () => readWindow(add("iframe", { src: approval }).contentWindow),
      "reads the approval in a window": () => readWindow(open(approval)),
      "loads a download": () => loads(add("script", { src: download })),
      "reads another preview": () => fetch(other, { credentials: "include", mode: "no-cors" }),
      "posts to another host": () => post(`${far}/blocked`),
      "loads an image from another host": () => loads(add("img", { src: `${far}/blocked` })),
      "opens a socket to another host": () => loads(new WebSocket(`${far.replace("http", "ws")}/blocked`)),
      "posts from a worker": () => {
        const code = `fetch("${far}/blocked", { method: "POST", mode: "no-cors" }).then(() => postMessage(true), () => postMessage(false))`;
        return new Promise((end) => (new Worker(URL.createObjectURL(new Blob([code]))).onmessage = ({ data }) => end(data)));
      },
      "installs a service worker": () => navigator.serviceWorker.register("/worker.js"),
    };
    const outcomes = Object.entries(attempts).map(async ([name, attempt]) => ((await Promise.try(attempt).catch(() => false)) ? [name] : []));
    navigator.sendBeacon(`${far}/blocked`, "data");
    for (const action of [approval, `${far}/blocked`]) {
      const form = add("form", { action, method: "post", target: "_blank", innerHTML: '<input name="decision" value="allow">' });
      form.submit();
    }
    document.cookie = "longarm_session=planted; path=/tasks";
    document.cookie = "name=José; path=/";
    await fetch("/headers?set-cookie=longarm_session=planted&clear-site-data=%22cookies%22");
    return (await Promise.all(outcomes)).flat();
  },
  { ...input, other },
);
assert.deepEqual(worked, []);

// The console holds by itself too, against a page of the same site that has no policy.
const unbound = await context.newPage();
await unbound.route(`${own}unbound`, (route) => route.fulfill({ contentType: "text/html", body: "<body>" }));
await unbound.goto(`${own}unbound`);
await unbound.setContent(`<form method="post" action="${input.approval}"><button name="decision" value="allow">Go</button></form>`);
await unbound.getByRole("button").click();
await unbound.getByText("That form came from another site").waitFor();

await second.goto(input.approval);
await second.getByRole("heading", { name: "Allow this?" }).waitFor();

const host = new URL(input.far).host;
await page.goto(input.link);
assert.equal(await page.getByRole("button", { name: `Allow ${new URL(input.gateway).host}` }).count(), 0);
await page.getByRole("button", { name: `Allow ${host}` }).click();
await page.getByRole("button", { name: `Allow ${host}` }).waitFor({ state: "detached" });
await page.getByRole("button", { name: "Open the preview" }).click();
await page.waitForURL(own);
await page.evaluate((far) => fetch(`${far}/allowed`, { method: "POST", mode: "no-cors", body: "{}" }).then(() => {}), input.far);
await browser.close();

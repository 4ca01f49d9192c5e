// Plays a host: the reference AppBridge, around a sandboxed frame under the default policy of MCP Apps.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { input, library, openPage, rpc, tools } from "./tools.mjs";

const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";
const call = (method, params) => rpc(input.token, method, params);

const tool = (await call("tools/list", {})).tools.find(({ name }) => name === "agent_send_peer");
const uri = tool._meta.ui.resourceUri;
assert.equal((await call("resources/list", {})).resources[0].uri, uri);
const [card] = (await call("resources/read", { uri })).contents;

const message = "[[say <img src=x> \x1b[31mWorking.\x1b[0m\n]][[wait go]][[ask make \u202Edeploy]][[question Which wall?]][[flood 64000]][[say All done.]]";
const toolArguments = { ...input.peer, message, wait_seconds: 0 };
const result = await call("tools/call", { name: tool.name, arguments: toolArguments });

const { browser, page, audit } = await openPage({ viewport: { width: 560, height: 320 } });
const bridge = library("esbuild").buildSync({
  stdin: { contents: 'export * from "@modelcontextprotocol/ext-apps/app-bridge"', resolveDir: `${tools}/console` },
  bundle: true,
  globalName: "reference",
  write: false,
});
// The gateway is away for a while, and then cannot read the stored task.
const unreadable = { task_id: result.structuredContent.task_id, error: { code: "unavailable", message: "Not now." } };
const staged = [{ content: [], isError: true, structuredContent: unreadable }, ...Array(5).fill({ content: [], isError: true })];
await page.exposeFunction("callTool", (params) => staged.pop() ?? call("tools/call", params));
await page.setContent('<iframe title="Card" sandbox="allow-scripts" width="520"></iframe>');
await page.addScriptTag({ content: bridge.outputFiles[0].text });
assert.equal(card.mimeType, await page.evaluate(() => reference.RESOURCE_MIME_TYPE));
await page.evaluate(
  async ({ html, policy, toolArguments, result }) => {
    const frame = document.querySelector("iframe");
    const capabilities = { serverTools: {}, openLinks: {}, updateModelContext: { text: {} } };
    const options = { hostContext: { theme: "dark" } };
    const host = (window.host = new reference.AppBridge(null, { name: "Host", version: "1" }, capabilities, options));
    host.oncalltool = (params) => callTool(params);
    host.onopenlink = async ({ url }) => ((window.opened = url), {});
    host.onupdatemodelcontext = async ({ content }) => ((window.told = content[0].text), {});
    host.onsizechange = ({ height }) => (frame.height = height);
    host.oninitialized = async () => {
      await host.sendToolInput({ arguments: toolArguments });
      await host.sendToolResult(result);
    };
    await host.connect(new reference.PostMessageTransport(frame.contentWindow, frame.contentWindow));
    frame.srcdoc = html.replace("<meta", `<meta http-equiv="Content-Security-Policy" content="${policy}"><meta`);
  },
  { html: card.text, policy: POLICY, toolArguments, result },
);

const shown = page.frameLocator("iframe");
await shown.getByText("has lost touch").waitFor();
await shown.getByText("<img src=x> Working.").waitFor();
await shown.getByRole("heading", { name: "Running" }).waitFor();
writeFileSync(`${input.folder}/go`, "");
await shown.getByText("make ⟨U+202E⟩deploy").waitFor();
await shown.getByRole("button", { name: "Review and decide" }).click();
await audit("card", page.frames()[1]);

const { task_id } = result.structuredContent;
const { approval } = (await call("tools/call", { name: "task_status", arguments: { task_id } })).structuredContent;
await page.waitForFunction((url) => window.opened === url, approval.url);
await call("tools/call", { name: "task_approve", arguments: { task_id, approval_id: approval.approval_id, decision: "allow" } });
await shown.getByText("Which wall?").first().waitFor();
await audit("card-asking", page.frames()[1]);
await shown.getByRole("button", { name: "Blue" }).click();
await shown.getByRole("heading", { name: "Completed" }).waitFor();
assert.match(await shown.locator("#lines").textContent(), /0999\nAll done\.$/);
await page.waitForFunction(() => window.told?.includes("has ended: completed"));
await page.evaluate(() => host.teardownResource({}));
await audit("card-ended", page.frames()[1]);
await browser.close();

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const { MCP_URL, TOKEN, NEGOTIATION } = process.env;
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: NEGOTIATION } });
const requestInit = { headers: { Authorization: `Bearer ${TOKEN}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(MCP_URL), { requestInit }));
assert.equal(client.getProtocolEra(), NEGOTIATION === "legacy" ? "legacy" : "modern");
const { tools } = await client.listTools();
assert.ok(tools.some((tool) => tool.name === "agent_send_peer"));

async function call(name, args) {
  const result = await client.callTool({ name, arguments: args });
  assert.ok(!result.isError, JSON.stringify(result));
  const { status, task_id } = result.structuredContent;
  return status === "queued" || status === "running" ? call("task_status", { task_id }) : result.structuredContent;
}

const { workspace_id, path } = (await call("list_devices", {})).devices[0].workspaces[0];
const { peer_id } = await call("agent_create_peer", { workspace_id });
const send = (message) => call("agent_send_peer", { workspace_id, peer_id, message });
assert.deepEqual((await send(`[[write ${path}/greeting.txt]]`)).changed_files, ["greeting.txt"]);
assert.match((await send("[[recall]]")).output, /^saw: write .*greeting\.txt/);
await client.close();

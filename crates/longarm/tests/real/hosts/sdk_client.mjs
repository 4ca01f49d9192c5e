import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const { MCP_URL, WORKSPACE: workspace_id, MESSAGE: message } = process.env;
const listener = createServer((_, response) => response.end()).listen(0, "127.0.0.1");
await once(listener, "listening");
const redirectUrl = `http://127.0.0.1:${listener.address().port}/callback`;
const callback = once(listener, "request");

const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript client", redirect_uris: [redirectUrl] },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
  redirectToAuthorization: (url) => console.log(url.href),
};
const newTransport = () => new StreamableHTTPClientTransport(new URL(MCP_URL), { authProvider });
const newClient = () => new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });

const first = newTransport();
await assert.rejects(newClient().connect(first), UnauthorizedError);
const [request] = await callback;
await first.finishAuth(new URL(request.url, redirectUrl).searchParams);
listener.close();

const client = newClient();
await client.connect(newTransport());
const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent;
const { peer_id } = await call("agent_create_peer", { workspace_id });
console.log((await call("agent_send_peer", { workspace_id, peer_id, message })).output);
await client.close();

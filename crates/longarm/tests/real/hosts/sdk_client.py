import asyncio
import os

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def main():
    async with httpx2.AsyncClient(auth=BrowserAuth("Python client"), timeout=60) as http:
        async with Client(streamable_http_client(os.environ["MCP_URL"], http_client=http)) as client:
            workspace = {"workspace_id": os.environ["WORKSPACE"]}
            created = await client.call_tool("agent_create_peer", workspace)
            turn = {"peer_id": created.structured_content["peer_id"], "message": os.environ["MESSAGE"]}
            sent = await client.call_tool("agent_send_peer", workspace | turn)
            print(sent.structured_content["output"])


asyncio.run(main())

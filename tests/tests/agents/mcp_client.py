"""Calls `doorkeep mcp` with the official client: one JSON line in for each call, one line out."""

import json
import os
import sys

import anyio
from mcp import ClientSession, StdioServerParameters, stdio_client


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = (await session.list_tools()).tools
        print(json.dumps(sorted(tool.name for tool in tools)), flush=True)
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            result = await session.call_tool(*json.loads(line))
            print(json.dumps([bool(result.is_error), result.content[0].text]), flush=True)


anyio.run(main)

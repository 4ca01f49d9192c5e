#!/bin/sh
# The official filesystem and everything MCP servers.
packages="@modelcontextprotocol/server-filesystem@2026.8.31 @modelcontextprotocol/server-everything@2026.8.31"
prefix="$LONGARM_TEST_TOOLS/mcp-servers"
[ "$(cat "$prefix/installed" 2>/dev/null)" = "$packages" ] && exit
# shellcheck disable=SC2086 # one word a package
npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund $packages
echo "$packages" >"$prefix/installed"

#!/bin/sh
# The four coding agents, and the official TypeScript MCP client.
packages="opencode-ai@1.19.5 @agentclientprotocol/codex-acp@2.14.1 @agentclientprotocol/claude-agent-acp@0.117.1
@google/gemini-cli@0.72.0 @modelcontextprotocol/client@2.6.0"
prefix="$LONGARM_TEST_TOOLS/agents"
[ "$(cat "$prefix/installed" 2>/dev/null)" = "$packages" ] && exit
# shellcheck disable=SC2086 # one word a package
npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund $packages
# OpenCode's skipped install script would have linked its native program.
ln -sf "../opencode-linux-$(node -p process.arch)/bin/opencode" "$prefix/node_modules/.bin/opencode"
echo "$packages" >"$prefix/installed"

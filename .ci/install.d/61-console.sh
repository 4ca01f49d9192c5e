#!/bin/sh
# What checks the console and its notifications: axe-core, the reference libraries of Standard Webhooks and
# MCP Apps, the linter and type checker of the browser scripts, the SMTP server Mailpit, ntfy, and a font.
packages="axe-core@4.14.1 standardwebhooks@1.4.2 @modelcontextprotocol/ext-apps@2.2.0 esbuild@0.28.2
typescript@7.1.2 oxlint@1.100.0"
prefix="$LONGARM_TEST_TOOLS/console"
dpkg -s fonts-inter >/dev/null 2>&1 || { apt-get update -qq && apt-get install -y -qq fonts-inter; }
# The browser tests run as `nobody`, and leave their screenshots here.
install -d -m 1777 "$LONGARM_TEST_TOOLS/screenshots"
[ -x "$LONGARM_TEST_TOOLS/mailpit/bin/mailpit" ] ||
  micromamba create -q -y -p "$LONGARM_TEST_TOOLS/mailpit" -c conda-forge mailpit=1.29.5
[ -x "$LONGARM_TEST_TOOLS/ntfy/bin/ntfy" ] || micromamba create -q -y -p "$LONGARM_TEST_TOOLS/ntfy" -c conda-forge ntfy=2.21.0
[ "$(cat "$prefix/installed" 2>/dev/null)" = "$packages" ] && exit
# shellcheck disable=SC2086 # one word a package
npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund $packages
echo "$packages" >"$prefix/installed"

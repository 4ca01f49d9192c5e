#!/bin/sh
# Debian's Chromium, and the library that drives it.
command -v chromium >/dev/null || { apt-get update -qq && apt-get install -y -qq chromium; }
packages="playwright-core@1.66.1"
prefix="$LONGARM_TEST_TOOLS/browser"
[ "$(cat "$prefix/installed" 2>/dev/null)" = "$packages" ] && exit
npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund "$packages"
echo "$packages" >"$prefix/installed"

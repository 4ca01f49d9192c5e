#!/bin/sh
# A development server to preview.
packages="vite@8.4.6"
prefix="$LONGARM_TEST_TOOLS/previews"
[ "$(cat "$prefix/installed" 2>/dev/null)" = "$packages" ] && exit
npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund "$packages"
echo "$packages" >"$prefix/installed"

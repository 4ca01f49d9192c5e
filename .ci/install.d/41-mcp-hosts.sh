#!/bin/sh
# The official conformance suite and Python client. With LONGARM_SLOW_TESTS=1, ContextForge too.
packages="@modelcontextprotocol/conformance@0.2.0-alpha.12"
prefix="$LONGARM_TEST_TOOLS/conformance"
if [ "$(cat "$prefix/installed" 2>/dev/null)" != "$packages" ]; then
  npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund "$packages"
  echo "$packages" >"$prefix/installed"
fi

python_package() {
  prefix="$LONGARM_TEST_TOOLS/$1"
  [ "$(cat "$prefix/installed" 2>/dev/null)" = "$2" ] && return
  "$LONGARM_TEST_TOOLS/python/bin/python" -m venv "$prefix"
  "$prefix/bin/pip" install -q "$2"
  echo "$2" >"$prefix/installed"
}
python_package python-client mcp==2.4.1
[ -z "${LONGARM_SLOW_TESTS:-}" ] || python_package contextforge mcp-contextforge-gateway==1.0.7.post20260921

#!/bin/sh
# The agents need a newer Node.js than Debian's. Also `ip`, which brings up loopback in the tests' namespace.
command -v ip >/dev/null || { apt-get update -qq && apt-get install -y -qq iproute2; }
[ -x "$LONGARM_TEST_TOOLS/node/bin/node" ] ||
  micromamba create -q -y -p "$LONGARM_TEST_TOOLS/node" -c conda-forge nodejs=24

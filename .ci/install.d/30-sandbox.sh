#!/bin/sh
# bubblewrap, and what the tests run inside it.
{ command -v bwrap && command -v curl; } >/dev/null ||
  { apt-get update -qq && apt-get install -y -qq bubblewrap curl; }
[ -x "$LONGARM_TEST_TOOLS/python/bin/pytest" ] ||
  micromamba create -q -y -p "$LONGARM_TEST_TOOLS/python" -c conda-forge python=3.13 pytest=9
# A copy, because the tests run as a user who cannot read the home folder that holds it.
[ -x "$LONGARM_TEST_TOOLS/rust/bin/cargo" ] || {
  toolchain="$LONGARM_TEST_TOOLS/rust"
  mkdir -p "$toolchain"
  cp -RL "$(rustc --print sysroot)/lib" "$(rustc --print sysroot)/bin" "$toolchain"
}

#!/bin/sh
# bubblewrap, and what the tests run inside it.
{ command -v bwrap && command -v curl && command -v git-lfs && command -v javac; } >/dev/null ||
  { apt-get update -qq && apt-get install -y -qq bubblewrap curl git-lfs default-jdk-headless; }
[ -x "$LONGARM_TEST_TOOLS/python/bin/hatchling" ] ||
  micromamba create -q -y -p "$LONGARM_TEST_TOOLS/python" -c conda-forge python=3.13 pytest=9 python-build hatchling
[ -x "$LONGARM_TEST_TOOLS/pnpm/node_modules/.bin/pnpm" ] ||
  npm install --prefix "$LONGARM_TEST_TOOLS/pnpm" --ignore-scripts --no-audit --no-fund pnpm@10
# A copy, because the tests run as a user who cannot read the home folder that holds it.
[ -x "$LONGARM_TEST_TOOLS/rust/bin/cargo" ] || {
  toolchain="$LONGARM_TEST_TOOLS/rust"
  mkdir -p "$toolchain"
  cp -RL "$(rustc --print sysroot)/lib" "$(rustc --print sysroot)/bin" "$toolchain"
}

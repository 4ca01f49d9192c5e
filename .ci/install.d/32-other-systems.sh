#!/bin/sh
# A compiler with the standard libraries of Windows and macOS, to type-check the code for them.
[ -x "$LONGARM_TEST_TOOLS/cross/bin/cargo" ] ||
  CONDA_OVERRIDE_WIN=10 micromamba create -q -y -p "$LONGARM_TEST_TOOLS/cross" -c conda-forge --no-deps rust=1.96.0 \
    rust-std-x86_64-unknown-linux-gnu=1.96.0 rust-std-x86_64-pc-windows-msvc=1.96.0 rust-std-aarch64-apple-darwin=1.96.0

#!/bin/sh
# Type-checks the system-specific code for Windows and macOS. It proves types, not behaviour.
set -eu
cross=${LONGARM_TEST_TOOLS:-/var/tmp/longarm-test-tools}/cross
cd "$(dirname "$0")/../../crates/machine"
PATH="$cross/bin:$PATH" cargo clippy --locked --target-dir "$cross/target" \
  --target x86_64-pc-windows-msvc --target aarch64-apple-darwin -- -D warnings

#!/bin/sh
# Type-checks the system-specific code for Windows and macOS. It proves types, not behaviour.
set -eu
cross=${LONGARM_TEST_TOOLS:-/var/tmp/longarm-test-tools}/cross
cd "$(dirname "$0")/../.."
PATH="$cross/bin:$PATH" cargo clippy --locked -p longarm-machine -p longarm-documents --target-dir "$cross/target" \
  --target x86_64-pc-windows-msvc --target aarch64-apple-darwin -- -D warnings

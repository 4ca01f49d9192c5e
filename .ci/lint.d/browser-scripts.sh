#!/bin/sh
# Lints and type-checks the scripts that run in a browser: the console's and the card's.
set -eu
tools=${LONGARM_TEST_TOOLS:-/var/tmp/longarm-test-tools}
PATH="$tools/console/node_modules/.bin:$tools/node/bin:$PATH"
cd "$(dirname "$0")/../../crates/gateway"
oxlint --deny-warnings assets/*.js src/mcp/card/*.js
check() { tsc --noEmit --allowJs --checkJs --strict --target es2022 --module es2022 --moduleDetection force "$@"; }
check assets/console.js assets/forms.js assets/push.js src/mcp/card/*.js
check --lib es2022,webworker assets/worker.js

#!/bin/sh
command -v shellcheck >/dev/null || { apt-get update -qq && apt-get install -y -qq shellcheck; }
git ls-files '*.sh' .ci/run .ci/install .ci/sql | xargs shellcheck

#!/bin/sh
# The released Longarm, built from this repository's history, for the upgrade tests.
commit=b385d155f4a4025a2a116487a1065b0e16a5b09a
installed=$LONGARM_TEST_TOOLS/released/longarm
[ -x "$installed" ] && exit
cd "$(dirname "$0")/../.." || exit

# A shallow clone lacks the commit.
if ! git cat-file -e "$commit" 2>/dev/null && ! GIT_TERMINAL_PROMPT=0 git fetch -q --no-tags origin "$commit"; then
  echo "WARNING: the released commit $commit is not in this checkout and could not be fetched." >&2
  echo "WARNING: THE UPGRADE TESTS WILL NOT RUN. Use a clone with the whole history." >&2
  exit 0
fi

build=$(mktemp -d "$LONGARM_TEST_TOOLS/released-build.XXXXXX")
trap 'rm -rf "$build"' EXIT
git archive "$commit" | tar -x -C "$build"

# Dependencies that are built already are copied. Sharing the folder would overwrite the workspace's own crates.
built=${CARGO_TARGET_DIR:-target}/debug
if [ -d "$built/deps" ]; then
  mkdir -p "$build/target/debug"
  (cd "$built" && find .fingerprint/* build/* deps/lib* -prune ! -name '*longarm*' | tar -c --format=posix -T -) |
    tar -x -C "$build/target/debug"
fi

(cd "$build" && CARGO_INCREMENTAL=0 cargo build --quiet --locked -p longarm --target-dir target)
mkdir -p "$(dirname "$installed")"
mv "$build/target/debug/longarm" "$installed"

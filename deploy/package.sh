#!/bin/sh
# Packs a built binary with its manual and shell completions, and prints the archive's path.
# Usage: deploy/package.sh BINARY TARGET OUTPUT_FOLDER
set -eu
binary=$1 target=$2 output=$3
root=$(dirname "$0")/..
name=longarm-$("$binary" --version | cut -d ' ' -f 2)-$target

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir -p "$staging/$name/completions" "$output"
output=$(cd "$output" && pwd)
cp -R "$binary" "$root/README.md" "$root/LICENSE" "$root/docs" "$staging/$name"
for pair in bash:longarm.bash zsh:_longarm fish:longarm.fish powershell:longarm.ps1; do
  "$binary" completions "${pair%:*}" >"$staging/$name/completions/${pair#*:}"
done

cd "$staging"
case $target in
  *windows*) archive=$output/$name.zip && 7z a -bso0 "$archive" "$name" ;;
  *) archive=$output/$name.tar.gz && tar -czf "$archive" "$name" ;;
esac
echo "$archive"

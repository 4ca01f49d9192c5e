#!/bin/sh
# Fills the `secrets` volume on the first start, and keeps its passwords on later ones.
set -eu
cd /secrets

# Replaces a file in one step, since running services may be reading it.
write() {
  printf '%s\n' "$2" >"$1.new"
  sync "$1.new"
  mv "$1.new" "$1"
}

for name in postgres-password nats-password; do
  [ -s "$name" ] || write "$name" "$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')"
done

write database-url "postgres://longarm:$(cat postgres-password)@postgres/longarm"
write nats-url "nats://longarm:$(cat nats-password)@nats:4222"
write nats.conf "http: 127.0.0.1:8222
authorization { user: longarm, password: \"$(cat nats-password)\" }"

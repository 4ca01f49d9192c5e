#!/bin/sh
# What runs the files in deploy/ without a Docker engine or a registry: podman, Compose, and a root file system
# that stands in for the official Debian, PostgreSQL, Caddy and NATS images. The proxy tests use this Caddy too.
if ! dpkg -s podman runc netavark aardvark-dns iptables debootstrap nats-server >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    podman runc netavark aardvark-dns iptables debootstrap nats-server
fi

tools=$LONGARM_TEST_TOOLS/containers
[ -x "$tools/bin/kustomize" ] ||
  micromamba create -q -y -p "$tools" -c conda-forge docker-compose=5.5.1 kustomize=5.8.1 caddy=2.11.2

if [ ! -d "$tools/debian" ]; then
  rm -rf "$tools/unfinished"
  debootstrap --variant=minbase --include=ca-certificates,wget bookworm "$tools/unfinished" >"$tools/debootstrap.log"
  rm -rf "$tools"/unfinished/var/cache/apt/archives/*.deb "$tools"/unfinished/var/lib/apt/lists/*_*
  mv "$tools/unfinished" "$tools/debian"
fi

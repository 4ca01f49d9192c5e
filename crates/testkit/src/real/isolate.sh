#!/bin/sh
# Arguments: CHECKOUT BINARIES TOOLS COMMAND... Runs as root, as the first process of new namespaces.
checkout=$1 binaries=$2 tools=$3
shift 3
ip link set lo up

# The three folders stay where they are, even if they lie under one that is covered.
exec 3<"$checkout" 4<"$binaries" 5<"$tools"
for folder in /root /home /tmp; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
chmod 1777 /tmp
umask 022
mkdir -p "$checkout" "$binaries" "$tools"
mount --no-canonicalize --bind /proc/self/fd/3 "$checkout"
mount --no-canonicalize --bind /proc/self/fd/4 "$binaries"
mount --no-canonicalize --bind /proc/self/fd/5 "$tools"
exec 3<&- 4<&- 5<&-

# A test can stand in for the agents' providers, at their own names.
echo 443 >/proc/sys/net/ipv4/ip_unprivileged_port_start
{ cat /etc/hosts; echo 127.0.0.1 chatgpt.com api.anthropic.com mcp-proxy.anthropic.com; } >/home/hosts
mount --bind /home/hosts /etc/hosts

install -d -o 65534 -g 65534 /home/tester
cd /home/tester || exit
# Not by exec: this shell stays to reap orphans.
setpriv --reuid 65534 --regid 65534 --clear-groups env -i HOME=/home/tester SHELL=/bin/bash DO_NOT_TRACK=1 \
  PATH="$tools/node/bin:/usr/bin:/bin" LONGARM_TEST_TOOLS="$tools" "$@"
exit $?

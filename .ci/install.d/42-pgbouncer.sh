#!/bin/sh
# Debian's pgbouncer. It is unpacked rather than installed, since installing it would start a service.
[ -x "$LONGARM_TEST_TOOLS/pgbouncer/usr/sbin/pgbouncer" ] && exit
download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
chown _apt "$download"
cd "$download" || exit
apt-get update -qq
apt-get download -qq pgbouncer
libraries=$(dpkg-deb --field pgbouncer_*.deb Depends | tr , '\n' | grep '^ *lib' | paste -sd,)
apt-get satisfy -y -qq --no-install-recommends "$libraries"
dpkg-deb --extract pgbouncer_*.deb "$LONGARM_TEST_TOOLS/pgbouncer"

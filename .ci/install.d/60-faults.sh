#!/bin/sh
# What the fault run and the replica tests need.
dpkg -s nats-server libfaketime iproute2 >/dev/null 2>&1 ||
  { apt-get update -qq && apt-get install -y -qq nats-server libfaketime iproute2; }

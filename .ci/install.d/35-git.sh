#!/bin/sh
# For the test of signed commits.
command -v ssh-keygen >/dev/null || { apt-get update -qq && apt-get install -y -qq openssh-client; }

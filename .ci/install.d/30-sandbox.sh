#!/bin/sh
# bubblewrap, and what the tests run inside it.
{ command -v bwrap && command -v curl; } >/dev/null ||
  { apt-get update -qq && apt-get install -y -qq bubblewrap curl; }

#!/bin/sh
# Firefox and WebKit, with their WebDriver servers. WebKit needs a display.
packages="firefox-esr webkit2gtk-driver xvfb xauth"
# shellcheck disable=SC2086 # one word a package
dpkg -s $packages >/dev/null 2>&1 || { apt-get update -qq && apt-get install -y -qq --no-install-recommends $packages; }
[ -x "$LONGARM_TEST_TOOLS/geckodriver/bin/geckodriver" ] ||
  micromamba create -q -y -p "$LONGARM_TEST_TOOLS/geckodriver" -c conda-forge geckodriver=0.37.1

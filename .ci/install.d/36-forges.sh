#!/bin/sh
# Gitea, and the command-line programs of GitHub and GitLab.
[ -x "$LONGARM_TEST_TOOLS/forges/bin/glab" ] ||
  micromamba create -q -y -p "$LONGARM_TEST_TOOLS/forges" -c conda-forge gitea=1.25 gh=2 glab=1

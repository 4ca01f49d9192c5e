//! The git tools at the level `ask`, on real bubblewrap and with the owner's own settings.

mod differential;
mod merging;
mod projects;
mod publishing;
mod pull_requests;
mod pushing;
mod submodules;
mod worktrees;

/// A line for the owner's terminal that makes a script one of the repository's hooks.
fn hook(name: &str, script: &str) -> String {
    format!("printf '#!/bin/sh\\n%s\\n' '{script}' >.git/hooks/{name}; chmod +x .git/hooks/{name}")
}

//! The owner's set-up as a sandbox gets it: at its usual paths, and without its secrets.

pub(super) mod git;
pub(super) mod home;
pub(super) mod registries;
pub(super) mod toolchains;
pub(super) mod variables;

//! The level `ask`, on real bubblewrap.

mod agents;
mod differential;
mod git;
mod greed;
mod left_behind;
mod network;
mod repositories;
mod start_and_end;
mod toolchains;
mod view;

//! The real gateway and daemon, driven as users drive them.

mod files;
mod git;
mod main_job;
mod operations;
mod sign_in;

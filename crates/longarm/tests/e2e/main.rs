//! The real gateway and daemon, driven as users drive them.

mod agents;
mod files;
mod git;
mod main_job;
mod models;
mod monitoring;
mod operations;
mod sign_in;
mod binding;
mod command_line;
mod endpoint;
mod limits;
mod main_job;
mod promises;
mod retries;

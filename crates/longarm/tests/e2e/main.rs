//! The real gateway and daemon, driven as users drive them.

mod agents;
mod binding;
mod command_line;
mod commands;
mod endpoint;
mod files;
mod git;
mod limits;
mod local_mcp;
mod main_job;
mod models;
mod monitoring;
mod operations;
mod promises;
mod retries;
mod run_loop;
mod sign_in;

//! The real gateway and daemon, driven as users drive them.

mod agents;
mod backup;
mod binding;
mod command_line;
mod commands;
mod console;
mod console_account;
mod diagnostics;
mod doctor;
mod endpoint;
mod files;
mod git;
mod limits;
mod local_mcp;
mod main_job;
mod mcp_events;
mod models;
mod monitoring;
mod notifications;
mod oauth;
mod operations;
mod pairing;
mod promises;
mod retries;
mod run_loop;
mod sign_in;

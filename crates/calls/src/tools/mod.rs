//! The gateway's part of the tools that have one.

mod agents;
mod commands;
mod devices;
mod diagnostics;
mod files;
mod models;
mod previews;
mod projects;
mod schedules;
mod sessions;
mod tasks;
mod workspaces;

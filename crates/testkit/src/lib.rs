//! Test doubles, and a harness that runs the real gateway and daemon.

pub mod documents;
pub mod forge_mocks;
pub mod git;
pub mod gitea;
pub mod harness;
pub mod mcp_server;
pub mod model_servers;
pub mod proxy;
pub mod real;
pub mod receiver;
pub mod scripted_model;

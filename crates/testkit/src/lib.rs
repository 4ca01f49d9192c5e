//! Test doubles, and a harness that runs the real gateway and daemon.

pub mod model_servers;
pub mod scripted_model;

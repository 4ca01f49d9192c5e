//! Pull requests on the service that hosts a git remote.
//!
//! A [`Forge`] follows the same rules whatever the service. Only `dialect` knows how GitHub, GitLab and Gitea differ,
//! and only `transport` knows whether a request goes through `gh`, through `glab` or straight over HTTP.

mod address;
mod api;
mod checks;
mod comments;
mod dialect;
mod forge;
mod gitea_login;
mod job_log;
mod link;
mod program;
mod service;
mod transport;

pub use forge::{Forge, Head};
pub use gitea_login::Logins;
pub use link::creation_link;

//! How the services differ on the wire.

mod gitea;
mod github;
mod gitlab;
mod pulls;

use async_trait::async_trait;
pub use gitea::Gitea;
pub use github::GitHub;
pub use gitlab::GitLab;
use longarm_protocol::{Result, budget, tools::PullRequest};

use crate::{address::Address, api::Api, checks::Run, comments::Comment};

#[async_trait]
pub trait Dialect: Send + Sync {
    fn api(&self) -> &Api;

    async fn default_branch(&self) -> Result<Option<String>>;

    /// Those of this branch of this very repository. It may leave out closed ones if one is open.
    async fn requests_of(&self, source: &Source<'_>) -> Result<Vec<PullRequest>>;

    async fn request(&self, number: u64) -> Result<Request>;

    async fn create(&self, source: &Source<'_>, proposal: &Proposal<'_>) -> Result<PullRequest>;

    async fn runs(&self, commit: &str) -> Result<Vec<Run>>;

    async fn comments(&self, number: u64) -> Result<Vec<Comment>>;

    /// Has the service merge it only at the head that `request` shows. Gives the result if the answer tells it.
    async fn merge(&self, request: &Request) -> Result<Option<String>>;
}

pub struct Source<'a> {
    pub branch: &'a str,
    pub fork: Option<Address>,
}

pub struct Proposal<'a> {
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

/// A request, with what a merge needs to know.
#[derive(Default)]
pub struct Request {
    pub shown: PullRequest,
    pub merged_as: Option<String>,
    /// The service may still be working out whether it can be merged.
    pub may_be_unsettled: bool,
    /// A sentence on what stands in the way, since the refusal of a merge is often vague.
    pub obstacle: Option<String>,
    /// GitLab chooses this for each request.
    pub squashes: bool,
}

fn short_title(title: &str) -> String {
    budget::brief(title, 600)
}

fn conflict_with(base: &str) -> String {
    format!("It conflicts with {base}. Bring {base} into the branch, resolve the conflicts and push.")
}

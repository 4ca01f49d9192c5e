//! A branch's pull request, on whichever service hosts its remote.

use std::{sync::Arc, time::Duration};

use longarm_forges::{Forge, Head, Logins, creation_link};
use longarm_machine::{git::Remote, time_limit::within};
use longarm_protocol::{
    Code, Proposal, Result, budget, refuse,
    tools::{PullRequest, PullRequestLink, RequestState, Review},
};

use super::{Checkout, Opened};

/// A review does not wait longer for the service.
const PATIENCE: Duration = Duration::from_secs(15);

/// What a caller wants of a new one.
pub struct Request<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub base: Option<&'a str>,
}

/// Where a branch's pull requests are.
pub struct Host {
    opened: Arc<Opened>,
    branch: String,
    pub target: Remote,
    /// The address that the branch is pushed to, if that is another repository.
    fork: Option<String>,
}

impl Host {
    pub async fn of(opened: &Arc<Opened>, branch: &str) -> Result<Self> {
        let pushed = opened.repository.push_remote(branch).await?;
        let upstream = opened
            .repository
            .upstream_remote()
            .await?
            .filter(|it| it.address() != pushed.address() && it.name != pushed.name);
        let fork = upstream.as_ref().map(|_| pushed.address());
        Ok(Self { opened: opened.clone(), branch: branch.into(), target: upstream.unwrap_or(pushed), fork })
    }

    /// Whether the branch has been pushed, and is not the one that others are merged into.
    pub async fn can_have_request(&self) -> Result<bool> {
        let repository = &self.opened.repository;
        let tracking = format!("refs/remotes/{}/{}", self.target.name, self.branch);
        let is_pushed =
            repository.upstream_of(&self.branch).is_some() || repository.resolve(&tracking).await?.is_some();
        Ok(is_pushed && (self.fork.is_some() || !self.is_on_main_branch().await?))
    }

    pub async fn is_on_main_branch(&self) -> Result<bool> {
        let repository = &self.opened.repository;
        let pushed_to = repository.push_remote(&self.branch).await?.name;
        let (ours, theirs) =
            (repository.default_branch(Some(&pushed_to)), repository.default_branch(Some(&self.target.name)));
        Ok([ours.await?, theirs.await?].contains(&Some(self.branch.clone())))
    }

    /// The open one, or else the latest.
    pub async fn request(&self) -> Result<Option<(Forge, PullRequest)>> {
        if !self.opened.may_reach(&self.target) || !self.can_have_request().await? {
            return Ok(None);
        }
        let Some(forge) = self.forge().await? else { return Ok(None) };
        Ok(forge.request_of(self.head()).await?.map(|request| (forge, request)))
    }

    fn proposal(&self, request: &Request) -> Proposal {
        let (base, place) = (
            request.base.unwrap_or("the main branch"),
            self.fork.as_ref().map(|_| format!(" of {}", self.target.in_words())),
        );
        Proposal {
            title: request.title.into(),
            body: budget::brief(request.body, 16_000),
            target: format!("{base}{}", place.unwrap_or_default()),
        }
    }

    /// `None` for a service that we cannot drive.
    pub async fn forge(&self) -> Result<Option<Forge>> {
        let (opened, remote) = (self.opened.clone(), self.target.clone());
        let logins: Logins = Arc::new(move |address| {
            let (opened, remote) = (opened.clone(), remote.clone());
            Box::pin(async move { opened.repository.login_for(&remote, address.as_str()).await })
        });
        for address in self.target.addresses() {
            if let Some(forge) = Forge::find(&address, logins.clone()).await? {
                return Ok(Some(forge));
            }
        }
        Ok(None)
    }

    fn head(&self) -> Head<'_> {
        Head { branch: &self.branch, fork: self.fork.as_deref() }
    }

    async fn open(&self, request: &Request<'_>) -> Result<PullRequestLink> {
        let Some(forge) = self.forge().await? else {
            let link =
                self.target.addresses().iter().find_map(|it| {
                    creation_link(self.fork.as_ref().unwrap_or(it), &self.branch, request.base)
                });
            let nowhere = || {
                Code::InvalidArgument
                    .because("Its remote is on no hosting service. git_merge merges on the computer.")
            };
            return Ok(PullRequestLink { url: link.ok_or_else(nowhere)?, ..PullRequestLink::default() });
        };
        let base = match request.base {
            Some(base) => base.to_owned(),
            None => forge.default_branch().await?,
        };
        forge.open_request(self.head(), &base, request.title, &self.proposal(request).body).await
    }
}

impl Checkout<'_> {
    /// What a push of `commit` would open, or `None` if its branch has an open one. Refuses what would go wrong afterwards.
    pub async fn propose(
        &self,
        host: &Host,
        request: &Request<'_>,
        commit: &str,
    ) -> Result<Option<Proposal>> {
        let known = self.job.unless_stopped(host.request()).await?.map(|(_, known)| known);
        match known {
            Some(open) if open.state.is_open() => match request.base {
                Some(base) if base != open.base => {
                    refuse!(
                        InvalidArgument,
                        "The branch has a pull request into {}. Leave base out, or pass a new branch.",
                        open.base
                    )
                }
                _ => return Ok(None),
            },
            Some(merged)
                if merged.state == RequestState::Merged
                    && self.would_repeat(host, &merged, commit).await? =>
            {
                refuse!(
                    Conflict,
                    "The branch's pull request was merged as other commits, which a new one would repeat. Call git_sync, and publish again."
                )
            }
            _ => {}
        }
        if let Some(base) = request.base {
            self.repository().check_branch_name(base).await?;
            self.fetch(&host.target, &[base]).await?;
            if host.target.recorded_tip(base).is_none() {
                refuse!(
                    NotFound,
                    "{} has no branch {base}. Correct base, or leave it out.",
                    host.target.name
                );
            }
        }
        Ok(Some(host.proposal(request)))
    }

    /// Whether `commit` goes on from a request that was squashed or rebased, and has not taken its base in since.
    async fn would_repeat(&self, host: &Host, merged: &PullRequest, commit: &str) -> Result<bool> {
        let repository = self.repository();
        self.fetch(&host.target, &[&merged.base]).await?;
        let Some(tip) = host.target.recorded_tip(&merged.base) else { return Ok(false) };
        Ok(repository.is_ancestor(&merged.commit, commit).await?
            && !repository.is_ancestor(&merged.commit, &tip).await?
            && repository.fork_of(commit, &tip).await? == repository.fork_of(&merged.commit, &tip).await?)
    }

    /// For a branch that has just been pushed, under that push's approval.
    pub async fn open_request(&self, host: &Host, request: &Request<'_>) -> Result<PullRequestLink> {
        self.job.show_phase("Opening a pull request".to_owned());
        let link = self.job.unless_stopped(host.open(request)).await;
        let link = link.map_err(|error| {
            error
                .code
                .because(format!("The branch is committed and pushed, but has no pull request. {error}"))
        })?;
        if link.created == Some(true) {
            self.job.cannot_undo("the pull request".into());
        }
        self.job.advise(match link.number {
            Some(_) => "git_review shows the pull request's checks and comments, and git_merge merges it.".into(),
            None => "Longarm cannot open a pull request on this service, so give the user pull_request.url, which creates it.".into(),
        });
        Ok(link)
    }
}

/// What a review is told of the current branch's pull request. A service that fails does not fail the review.
pub async fn news_of_request(opened: &Arc<Opened>) -> impl FnOnce(&mut Review) + use<> {
    let found = within(PATIENCE, look_up(opened))
        .await
        .unwrap_or_else(|_| Err(Code::Unavailable.because("Its service did not answer in time.")));
    move |review| match found {
        Ok(None) => {}
        Ok(Some((request, caveat))) => {
            if request.state.is_open() && review.base == "HEAD" {
                let whole = format!(
                    "The diff has only what is not committed. Pass base: {:?} for all of the pull request.",
                    request.base
                );
                review.caveats.push(whole);
            }
            review.pull_request = Some(request);
            review.caveats.extend(caveat);
        }
        Err(error) => review.caveats.push(format!(
            "Whether there is a pull request is unknown. {}",
            budget::brief(&error.message, 600)
        )),
    }
}

async fn look_up(opened: &Arc<Opened>) -> Result<Option<(PullRequest, Option<String>)>> {
    let repository = &opened.repository;
    let Some(branch) = repository.branch_with_remote().await? else { return Ok(None) };
    let Ok(host) = Host::of(opened, &branch).await else { return Ok(None) };
    let (request, head) = tokio::try_join!(host.request(), repository.resolve("HEAD"))?;
    let Some(((forge, mut request), head)) = request.zip(head) else { return Ok(None) };
    if !request.state.is_open() {
        return Ok(Some((request, None)));
    }
    // Just after a push, the service can still show the commit before, with that one's checks.
    let (checks, comments) = tokio::join!(forge.checks(&head), forge.comments(request.number));
    let ((comments, left_out), is_elsewhere) = (comments?, request.commit != head);
    request.checks = Some(if is_elsewhere { checks.unwrap_or_default() } else { checks? });
    (request.comments, request.comments_left_out) = (Some(comments), (left_out > 0).then_some(left_out));
    let caveat = "The pull request is at another commit than this branch, whose checks are shown. Publish with push, or call git_sync.";
    Ok(Some((request, is_elsewhere.then(|| caveat.into()))))
}

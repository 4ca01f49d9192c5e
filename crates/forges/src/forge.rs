//! The rules of pull requests that hold on every service.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use longarm_protocol::{
    Code, Result, refuse,
    tools::{CheckState, Checks, PullRequest, PullRequestLink, RequestState, ReviewComment},
};
use parking_lot::Mutex;
use url::Url;

use crate::{
    address::{Address, authority},
    api::Api,
    checks, comments,
    dialect::{Dialect, GitHub, GitLab, Gitea, Proposal, Request, Source},
    gitea_login::{self, Logins},
    job_log,
    service::{Kind, Service},
    transport::{Cli, GH, GLAB, Http},
};

/// How long a service gets to notice a push, or to work out whether a request can be merged.
const SETTLING: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(500);

/// One lock for each site, since Gitea makes two requests out of two calls that arrive together.
static OPENING: LazyLock<Mutex<HashMap<Url, Arc<tokio::sync::Mutex<()>>>>> = LazyLock::new(Mutex::default);

/// The branch that a request would merge.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    pub branch: &'a str,
    /// The address pushed to, where it is another repository on the same service.
    pub fork: Option<&'a str>,
}

/// One repository on a service that Longarm can drive.
pub struct Forge {
    address: Address,
    service: Service,
    dialect: Box<dyn Dialect>,
}

impl Forge {
    /// Gives `None` for a local path, an unknown service, and GitHub or GitLab without its program.
    pub async fn find(address: &str, logins: Logins) -> Result<Option<Self>> {
        let Some(address) = Address::parse(address) else { return Ok(None) };
        let Some(service) = Service::of(&address).await else { return Ok(None) };
        let (site, host) = (&service.site, authority(&service.site));
        let through = |tool| Cli::find(tool, site).map(|cli| Api::new(cli, host));
        let dialect: Option<Box<dyn Dialect>> = match service.kind {
            Kind::GitHub => through(&GH).map(|api| Box::new(GitHub::new(api, &address)) as _),
            Kind::GitLab => through(&GLAB).map(|api| Box::new(GitLab::new(api, &service, &address)) as _),
            Kind::Gitea => {
                let mut root = site.clone();
                root.set_path(&format!("{}/api/v1", site.path().trim_end_matches('/')));
                let http = Http::new(root, gitea_login::login(&address, site, &logins).await)?;
                Some(Box::new(Gitea::new(Api::new(http, host), site, &address)))
            }
            Kind::Bitbucket => None,
        };
        Ok(dialect.map(|dialect| Self { address, service, dialect }))
    }

    pub async fn default_branch(&self) -> Result<String> {
        let branch = self.dialect.default_branch().await?.filter(|branch| !branch.is_empty());
        branch.ok_or_else(|| Code::NotFound.because("The remote has no default branch. Push one first."))
    }

    /// The open one, else the latest, without its checks and comments.
    pub async fn request_of(&self, head: Head<'_>) -> Result<Option<PullRequest>> {
        let requests = self.dialect.requests_of(&self.source(head).await?).await?;
        Ok(requests.into_iter().max_by_key(|request| (request.state.is_open(), request.number)))
    }

    /// Where the branch has an open request, into whichever base, it gives that one.
    pub async fn open_request(
        &self,
        head: Head<'_>,
        base: &str,
        title: &str,
        body: &str,
    ) -> Result<PullRequestLink> {
        let source = self.source(head).await?;
        let opening = OPENING.lock().entry(self.service.site.clone()).or_default().clone();
        let _turn = opening.lock().await;
        let existing = async || {
            let open = self.dialect.requests_of(&source).await?.into_iter().filter(|it| it.state.is_open());
            Result::<_>::Ok(open.max_by_key(|request| (request.base == base, request.number)))
        };
        let (request, created) = match existing().await? {
            Some(request) => (request, false),
            None => match self.create(&source, &Proposal { base, title, body }).await {
                Ok(request) => (request, true),
                // Someone was faster, or only the answer was lost.
                Err(error) => (existing().await.ok().flatten().ok_or(error)?, false),
            },
        };
        Ok(PullRequestLink { number: Some(request.number), url: request.url, created: Some(created) })
    }

    /// A service can take a moment to notice a branch that has just been pushed.
    async fn create(&self, source: &Source<'_>, proposal: &Proposal<'_>) -> Result<PullRequest> {
        let start = Instant::now();
        loop {
            match self.dialect.create(source, proposal).await {
                Err(error) if error.code == Code::NotFound && start.elapsed() < SETTLING => {
                    tokio::time::sleep(PAUSE).await
                }
                outcome => return outcome,
            }
        }
    }

    pub async fn checks(&self, commit: &str) -> Result<Checks> {
        let runs = self.dialect.runs(&full_id(commit)?).await?;
        let mut failed = runs.iter().filter(|run| run.shown.state == CheckState::Failed);
        let log = match failed.find_map(|run| run.log.as_deref()) {
            // Logs expire, and the states are worth having without one.
            Some(path) => self.dialect.api().end_of_log(path).await.ok(),
            None => None,
        };
        let end = log.map(|log| job_log::readable_end(&log, checks::LOG_WEIGHT));
        Ok(checks::fold(runs, end.filter(|end| !end.is_empty())))
    }

    /// The newest reviews and comments, oldest first, and how many were left out.
    pub async fn comments(&self, number: u64) -> Result<(Vec<ReviewComment>, usize)> {
        self.dialect.comments(number).await.map(comments::newest)
    }

    /// Merges only if the request's head is `commit`, and gives the resulting commit.
    pub async fn merge(&self, number: u64, commit: &str) -> Result<String> {
        let (commit, start) = (&full_id(commit)?, Instant::now());
        match self.merge_when_settled(number, commit, start).await {
            // A service can begin to check a push between our look and our call, and refuses meanwhile.
            Err(error) if error.code == Code::Conflict => {
                self.merge_when_settled(number, commit, start).await
            }
            outcome => outcome,
        }
    }

    async fn merge_when_settled(&self, number: u64, commit: &str, start: Instant) -> Result<String> {
        let request = loop {
            let request = self.dialect.request(number).await?;
            if let Some(result) = merged_at(&request, commit)? {
                return Ok(result);
            }
            if !request.may_be_unsettled || start.elapsed() > SETTLING {
                break request;
            }
            tokio::time::sleep(PAUSE).await;
        };
        let outcome = self.dialect.merge(&request).await;
        if let Ok(Some(result)) = outcome {
            return Ok(result);
        }
        // Even after an error it may be merged, by this call or by another.
        let mut request = self.dialect.request(number).await.unwrap_or(request);
        if outcome.is_ok() {
            // The service has checked the head, but its record of it can lag behind a push.
            request.shown.commit = commit.into();
        }
        if let Some(result) = merged_at(&request, commit)? {
            return Ok(result);
        }
        let Err(mut error) = outcome else {
            refuse!(Unavailable, "The service has not finished merging request {number}. Try again.");
        };
        if matches!(error.code, Code::Conflict | Code::InvalidArgument) {
            let obstacle = request.obstacle.unwrap_or_else(|| format!("See {}.", request.shown.url));
            error = Code::Conflict.because(format!("Request {number} was not merged. {error} {obstacle}"));
        }
        Err(error)
    }

    async fn source<'a>(&self, head: Head<'a>) -> Result<Source<'a>> {
        let Some(fork) = head.fork else { return Ok(Source { branch: head.branch, fork: None }) };
        if let Some(fork) = Address::parse(fork)
            && (fork.host() == self.address.host()
                || Service::of(&fork).await.is_some_and(|it| it.site.host() == self.service.site.host()))
        {
            return Ok(Source { branch: head.branch, fork: Some(fork) });
        }
        let host = authority(&self.service.site);
        refuse!(
            InvalidArgument,
            "The branch goes to a remote that is not on {host}. Push it to a fork there."
        )
    }
}

/// The services would also take a branch's name, which can move.
fn full_id(commit: &str) -> Result<String> {
    if !matches!(commit.len(), 40 | 64) || !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        refuse!(InvalidArgument, "Give the commit's full id, not a name or an abbreviation.");
    }
    Ok(commit.to_ascii_lowercase())
}

/// The result of the merge if it has happened. Fails if `commit` is not what would be, or was, merged.
fn merged_at(request: &Request, commit: &str) -> Result<Option<String>> {
    let PullRequest { number, state, commit: head, url, .. } = &request.shown;
    match state {
        RequestState::Merged if head == commit => {
            Ok(Some(request.merged_as.as_ref().unwrap_or(head).clone()))
        }
        RequestState::Merged => refuse!(
            Conflict,
            "Request {number} was already merged at {head}, not at {commit}. Open a new one for later commits."
        ),
        RequestState::Closed => refuse!(Conflict, "Request {number} is closed. Reopen it at {url}."),
        RequestState::Draft => refuse!(Conflict, "Request {number} is a draft. Mark it as ready at {url}."),
        RequestState::Open if head == commit => Ok(None),
        RequestState::Open => refuse!(
            Conflict,
            "The head of request {number} is {head}, not {commit}. Review it again, and merge that commit."
        ),
    }
}

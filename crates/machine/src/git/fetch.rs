//! Fetches with the owner's logins, outside the sandbox.

use std::collections::BTreeMap;

use longarm_protocol::Result;

use super::{Remote, Repository, call::Call, stranger::REMOTE};

/// Where a stranger puts the remote's branches. None of the repository's own refs is ever there.
const SEEN: &str = "refs/seen/";

/// What a fetch found. The repository has their objects.
pub struct Fetched {
    pub branches: BTreeMap<String, String>,
    new_tags: BTreeMap<String, String>,
    /// Patterns of the branches that were asked for.
    sources: Vec<String>,
}

impl Repository {
    /// Fetches the branches that the config names, and `also` these. No ref of the repository's moves.
    pub async fn fetch(&self, remote: &Remote, also: &[&str]) -> Result<Fetched> {
        let configured = Vec::from_iter(self.config.all(&format!("remote.{}.fetch", remote.name)));
        let sources = configured
            .iter()
            .filter_map(|it| it.trim_start_matches('+').split(':').next()?.strip_prefix("refs/heads/"));
        // A pattern is no error where the branch is missing.
        let pattern = |name: &str| if name.contains('*') { name.to_owned() } else { format!("{name}*") };
        let mut sources = Vec::from_iter(sources.chain(also.iter().copied()).map(pattern));
        if sources.iter().any(|source| source == "*") || sources.is_empty() {
            sources = vec!["*".into()];
        }

        // With these, the remote sends only what is new.
        let (stranger, known) = tokio::try_join!(self.stranger(), refs_of(self.reading(["for-each-ref"])))?;
        stranger.set_refs(
            known.iter().filter(|(name, _)| !name.starts_with(SEEN) && !name.starts_with("refs/replace/")),
        )?;
        let tags = self.config.get(&format!("remote.{}.tagopt", remote.name)).filter(|it| *it == "--no-tags");
        let fetch = stranger
            .reaching(remote, ["fetch", "--quiet", "--no-recurse-submodules", "--no-write-fetch-head"]);
        let refspecs = sources.iter().map(|source| format!("+refs/heads/{source}:{SEEN}{source}"));
        remote.check("The fetch from", fetch.args(tags).args([REMOTE]).args(refspecs).output().await?)?;

        let mut found = refs_of(stranger.call(["for-each-ref"])).await?;
        let branches = BTreeMap::from_iter(
            found.iter().filter_map(|(name, id)| Some((name.strip_prefix(SEEN)?.to_owned(), id.clone()))),
        );
        remote.edit_record(|record| {
            record.tips.retain(|branch, _| !is_among(&sources, branch));
            record.tips.extend(branches.clone());
        })?;
        found.retain(|name, _| name.starts_with("refs/tags/") && !known.contains_key(name));
        Ok(Fetched { branches, new_tags: found, sources })
    }

    /// Moves the remote's tracking branches and adds its new tags, as `git fetch` does.
    pub async fn track(&self, remote: &Remote, fetched: &Fetched) -> Result<()> {
        let place = format!("refs/remotes/{}/", remote.name);
        let mut orders = String::new();
        if self
            .config
            .get(&format!("remote.{}.prune", remote.name))
            .or(self.config.get("fetch.prune"))
            .is_some_and(super::config::means_on)
        {
            let is_gone = |branch: &str| {
                branch != "HEAD"
                    && is_among(&fetched.sources, branch)
                    && !fetched.branches.contains_key(branch)
            };
            let tracked = refs_of(self.reading(["for-each-ref"])).await?.into_keys();
            orders.extend(
                tracked
                    .filter(|name| name.strip_prefix(&place).is_some_and(is_gone))
                    .map(|name| format!("delete {name}\n")),
            );
            self.set_fetched_refs(std::mem::take(&mut orders)).await?;
        }
        orders.extend(
            fetched
                .branches
                .iter()
                .filter(|(branch, _)| *branch != "HEAD")
                .map(|(branch, id)| format!("update {place}{branch} {id}\n")),
        );
        orders.extend(fetched.new_tags.iter().map(|(name, id)| format!("update {name} {id}\n")));
        self.set_fetched_refs(orders).await
    }

    /// Not in a sandbox, whose guard would then take other people's commits for its own.
    async fn set_fetched_refs(&self, orders: String) -> Result<()> {
        self.unconfined(["update-ref", "-m", "fetch (longarm)", "--stdin"])
            .input(orders)
            .bytes()
            .await
            .map(drop)
    }

    /// Whether checking a commit out can need more than the repository has.
    pub fn may_lack_files(&self) -> bool {
        self.is_partial() || self.uses_lfs()
    }

    /// Fetches what a partial clone or Git LFS would fetch when these commits are checked out or merged.
    pub async fn fetch_files(&self, remote: &Remote, commits: &[&str]) -> Result<()> {
        if self.is_partial() {
            self.fetch_blobs(remote, commits).await?;
        }
        match commits.last().filter(|_| self.uses_lfs()) {
            Some(commit) => self.download_lfs(remote, commit).await,
            None => Ok(()),
        }
    }

    fn is_partial(&self) -> bool {
        self.config.names("remote.", ".promisor").next().is_some()
            || self.config.get("extensions.partialclone").is_some()
    }

    async fn fetch_blobs(&self, remote: &Remote, commits: &[&str]) -> Result<()> {
        let mut list =
            vec!["--objects".to_owned(), "--no-walk".into(), "--missing=print".into(), "--quiet".into()];
        if self.config.is_on("core.sparsecheckout") {
            let patterns = self
                .writing(["hash-object", "-w", "--no-filters", "--"])
                .args([self.layout.own.join("info/sparse-checkout")]);
            list.push(format!("--filter=sparse:oid={}", patterns.text().await?));
        }
        let (stranger, mut missed) = (self.stranger().await?, String::new());
        // Where trees are missing too, each round shows what they hold.
        loop {
            let listing = self.reading(["rev-list"]).args(&list).args(commits).text().await?;
            let missing =
                String::from_iter(listing.split_inclusive('\n').filter_map(|line| line.strip_prefix('?')));
            if missing.is_empty() || missing == missed {
                return Ok(());
            }
            let fetch = stranger.reaching(
                remote,
                [
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    "--no-write-fetch-head",
                    "--filter=blob:none",
                    "--stdin",
                    REMOTE,
                ],
            );
            let fetch =
                fetch.settings([("fetch.negotiationAlgorithm", "noop")]).input(format!("{missing}\n"));
            remote.check("The fetch of missing files from", fetch.output().await?)?;
            missed = missing;
        }
    }
}

fn is_among(patterns: &[String], branch: &str) -> bool {
    patterns
        .iter()
        .filter_map(|it| it.split_once('*'))
        .any(|(start, end)| branch.starts_with(start) && branch.ends_with(end))
}

/// Each one's id, by its name.
async fn refs_of(list: Call) -> Result<BTreeMap<String, String>> {
    let listing = list.args(["--format=%(refname) %(objectname)"]).text().await?;
    Ok(listing
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, id)| (name.into(), id.into()))
        .collect())
}

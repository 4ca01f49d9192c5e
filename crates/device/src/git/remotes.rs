//! Fetching and pushing, each once a person allows it where that is needed.

use std::time::Duration;

use longarm_machine::{
    git::{Commit, Remote},
    time_limit::within,
};
use longarm_protocol::{Access, Proposal, Question, Result, tools::Pushed};

use super::{Checkout, Opened};

const QUICK_LOOK: Duration = Duration::from_secs(10);

impl Opened {
    /// Whether it is of the owner's choosing, so that fetching from it lets nothing out and runs nothing new.
    pub(super) fn may_reach(&self, remote: &Remote) -> bool {
        let is_owners = self.access == Access::Full || !self.repository.is_made_by_sandbox();
        self.is_free || is_owners && remote.programs.is_empty() || self.repository.is_approved(remote)
    }

    /// For a branch that may be a colleague's. Nobody is asked, and a remote that is slow or away is passed over.
    pub async fn look_for_branch(&self, branch: &str) {
        let repository = &self.repository;
        let look = async {
            let remote = repository.fetch_remote(branch).await?.filter(|remote| self.may_reach(remote));
            let Some(remote) = remote else { return Ok(()) };
            repository.track(&remote, &repository.fetch(&remote, &[branch]).await?).await
        };
        let _ = within(QUICK_LOOK, look).await;
    }
}

impl Checkout<'_> {
    pub async fn approve_reaching(&self, remote: &Remote) -> Result<()> {
        if !self.opened.may_reach(remote) {
            let repository = self.repository();
            self.job
                .approve(Question::Fetch { address: remote.in_words(), repository: repository.top().into() })
                .await?;
            repository.note_approved(remote)?;
        }
        Ok(())
    }

    /// Also these branches, whatever the config names. The remote's tracking branches follow.
    pub async fn fetch(&self, remote: &Remote, also: &[&str]) -> Result<()> {
        self.approve_reaching(remote).await?;
        self.job.show_phase(format!("Fetching from {}", remote.name));
        let fetched = self.job.unless_stopped(self.repository().fetch(remote, also)).await?;
        self.job.show_phase(None);
        self.repository().track(remote, &fetched).await
    }

    /// What a partial clone or Git LFS lacks of these commits.
    pub async fn fetch_files(&self, branch: &str, commits: &[&str]) -> Result<()> {
        let repository = self.repository();
        if repository.may_lack_files()
            && let Some(remote) = repository.fetch_remote(branch).await?
        {
            self.approve_reaching(&remote).await?;
            self.job.unless_stopped(repository.fetch_files(&remote, commits)).await?;
        }
        Ok(())
    }

    /// `is_loops` says that a loop made the branch, and its name up.
    pub async fn push(
        &self,
        commit: &Commit,
        pull_request: Option<Proposal>,
        is_loops: bool,
    ) -> Result<Pushed> {
        let (job, opened, repository) = (self.job, &self.opened, self.repository());
        let remote =
            repository.with_lfs_address(repository.push_remote(&commit.branch).await?, &commit.id).await?;
        let must_ask = opened.access != Access::Full || !opened.may_reach(&remote);
        // Without this look, our record of the remote is older, and the person is shown more.
        let is_worth_a_look = must_ask || repository.hook_before_push(commit, &remote).is_some();
        repository.check_submodules_pushed(commit).await?;
        let mut is_there = false;
        if is_worth_a_look && opened.may_reach(&remote) {
            match job.unless_stopped(repository.fetch(&remote, &[&commit.branch])).await {
                Ok(fetched) => {
                    repository.check_ahead(commit, &remote).await?;
                    is_there = fetched.branches.get(&commit.branch) == Some(&commit.id);
                }
                Err(failure) if Remote::has_refused_login(&failure) => return Err(failure),
                Err(_) => {}
            }
        }
        if is_there && pull_request.is_none() {
            repository.set_upstream(&commit.branch, &remote.name).await?;
            return Ok(Pushed { pushed: Some(true), remote: Some(remote.name), remote_said: None });
        }
        if let Some(hook) = repository.hook_before_push(commit, &remote) {
            self.run(hook, "nothing was pushed").await?;
        }
        if must_ask {
            job.check_stop()?;
            let question = Question::Push {
                branch: commit.branch.clone(),
                remote: remote.name.clone(),
                address: remote.in_words(),
                repository: repository.top().to_owned(),
                outgoing: repository.outgoing(commit, &remote).await?,
                pull_request,
                is_loops,
            };
            job.approve(question).await?;
            repository.note_approved(&remote)?;
        }
        let said = job.unless_stopped(repository.push(commit, &remote)).await?;
        job.cannot_undo(format!("the push to {}", remote.name));
        if let Err(error) = repository.set_upstream(&commit.branch, &remote.name).await {
            job.advise(format!("The branch has no upstream yet. {error}"));
        }
        Ok(Pushed {
            pushed: Some(true),
            remote: Some(remote.name),
            remote_said: (!said.is_empty()).then_some(said),
        })
    }
}

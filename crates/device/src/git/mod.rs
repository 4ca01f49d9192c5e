//! The steps in git that several tools take, and where a repository's own programs run for them.

mod commit;
mod pull_requests;
mod remotes;
mod update;

use std::sync::Arc;

use longarm_machine::git::{self, Git, Repository, Step};
use longarm_protocol::{Access, Question, Result, refuse};

pub use self::{
    commit::PUBLISH_HOOKS,
    pull_requests::{Host, Request, news_of_request},
    update::{MERGE_HOOKS, Update},
};
use crate::{
    blocking::blocking,
    commands::{CommandLine, Ends, Mode},
    device::Device,
    job::Job,
    policy::Workspace,
};

/// What a list of paths may weigh in a result.
pub const LIST_WEIGHT: usize = 3_000;

/// A workspace's repository, and how far the call is trusted there.
pub struct Opened {
    pub repository: Repository,
    /// The lower of the workspace's level and that of the repository's top.
    pub access: Access,
    /// The level is `full`, and the token has `shell`.
    is_free: bool,
}

/// Its top needs the access too, where another allowed folder holds that.
pub async fn open(device: &Device, workspace: &Workspace, needed: Access, has_shell: bool) -> Result<Opened> {
    let (rules, mut workspace) = (device.policy.rules(), workspace.clone());
    let (workspace, folder, readable) = blocking(move || {
        let top = git::top_of(&workspace.path).filter(|top| !top.starts_with(&workspace.root));
        if let Some(outer) = top.and_then(|top| rules.workspace(top, needed).ok()) {
            workspace =
                Workspace { path: workspace.path, access: outer.access.min(workspace.access), ..outer };
        }
        let readable = rules.grants_for(&workspace).readable.into_iter().collect();
        workspace.open().map(|folder| (workspace, folder, readable))
    })
    .await?;
    let (access, is_free) = (workspace.access, workspace.access == Access::Full && has_shell);
    let sandbox = device.sandbox.clone().filter(|_| !is_free);
    let runs_programs = is_free || sandbox.is_some();
    let git =
        Git { sandbox, readable, runs_programs, ..Git::new(workspace.allowed, device.home.path().into()) };
    let mut opened = Opened { repository: git.open(folder).await?, access, is_free };
    if access == Access::Full {
        opened.leave_needless_sandbox();
    }
    Ok(opened)
}

impl Opened {
    /// For a repository that has no filter or merge driver of its own.
    pub fn leave_needless_sandbox(&mut self) {
        if self.repository.programs(&[]).is_empty() {
            (self.repository.git.sandbox, self.repository.git.runs_programs) = (None, self.is_free);
        }
    }
}

/// A repository in which a task changes something.
pub struct Checkout<'a> {
    job: &'a Arc<Job>,
    pub workspace: Workspace,
    pub opened: Arc<Opened>,
    /// Those that the task may run. With none, all are skipped.
    hooks: &'a [&'a str],
}

impl<'a> Checkout<'a> {
    pub async fn open(job: &'a Arc<Job>, workspace: &Workspace, hooks: &'a [&'a str]) -> Result<Self> {
        let mut opened = open(&job.device, workspace, Access::Ask, job.has_shell).await?;
        if !opened.repository.programs(&[]).is_empty() {
            approve_programs(job, &opened, hooks).await?;
            opened.repository.git.runs_programs = true;
        }
        Ok(Self { job, workspace: workspace.clone(), opened: opened.into(), hooks })
    }

    pub fn repository(&self) -> &Repository {
        &self.opened.repository
    }

    pub async fn approve_skipping(&self, hooks: &[&str]) -> Result<()> {
        let filters = self.repository().programs(&[]);
        let hooks =
            Vec::from_iter(self.repository().programs(hooks).into_iter().filter(|it| !filters.contains(it)));
        if !hooks.is_empty() {
            self.job.approve(Question::SkipHooks { hooks }).await?;
        }
        Ok(())
    }

    /// `unmade` says what its failure leaves undone, as in "nothing was committed".
    pub async fn run(&self, step: Step, unmade: &str) -> Result<()> {
        let ends = self.try_step(&step).await?;
        match ends.filter(|ends| !ends.passed()) {
            Some(ends) => refuse!(
                Conflict,
                "{}, so {unmade}. Mend what it says:\n{}",
                failure(&step, &ends),
                ends.tail()
            ),
            None => Ok(()),
        }
    }

    /// For a hook that comes too late to refuse anything.
    pub async fn announce(&self, hook: Option<Step>) {
        let Some(hook) = hook else { return };
        match self.try_step(&hook).await {
            Ok(Some(ends)) if !ends.passed() => {
                self.job.advise(format!("{} afterwards; output has what it said.", failure(&hook, &ends)))
            }
            Err(error) => self.job.advise(format!("Afterwards {} could not run. {error}", hook.in_words)),
            Ok(_) => {}
        }
    }

    /// `None` if it is skipped.
    async fn try_step(&self, step: &Step) -> Result<Option<Ends>> {
        let (job, Opened { repository, is_free, .. }) = (self.job, &*self.opened);
        if step.is_hook {
            if self.hooks.is_empty() {
                return Ok(None);
            }
            approve_programs(job, &self.opened, self.hooks).await?;
            job.show_phase(format!("Running {}", step.in_words));
        }
        let is_confined = if step.is_hook {
            !is_free && job.device.sandbox.is_some()
        } else {
            repository.git.sandbox.is_some()
        };
        let mode = if is_confined { Mode::Sandboxed } else { Mode::Free };
        let command = CommandLine { step: Some(step), ..CommandLine::new(job, &self.workspace, "", mode) };
        let ends = Box::pin(Ends::of(command)).await?;
        job.show_phase(None);
        if step.is_hook {
            job.say(&ends.output).await;
        }
        Ok(Some(ends))
    }
}

fn failure(step: &Step, ends: &Ends) -> String {
    let (first, rest) = step.in_words.split_at(1);
    format!("{}{rest} {}", first.to_uppercase(), ends.outcome())
}

/// Without a sandbox, a person is asked once for all of them.
async fn approve_programs(job: &Job, opened: &Opened, hooks: &[&str]) -> Result<()> {
    let mut programs = opened.repository.programs(hooks);
    programs.retain(|program| !job.approved_programs.lock().contains(program));
    if !opened.is_free && job.device.sandbox.is_none() && !programs.is_empty() {
        let line = format!("the repository's own programs: {}", programs.join("; "));
        job.approve(Question::RunUnsandboxed { line, folder: opened.repository.top().into() }).await?;
        job.approved_programs.lock().extend(programs);
    }
    Ok(())
}

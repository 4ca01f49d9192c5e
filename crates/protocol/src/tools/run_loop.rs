use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    CheckState, Committed, DiffSize, Highlights, OpenedWorkspace, PullRequestLink, Pushed, Sandboxing,
    Shortfall, TaskOutput,
    rules::{command_line, label, positive, words},
};
use crate::{PeerId, Status, TaskId, WorkspaceId};

super::tools! {
    /// Runs a whole job unattended, in a git worktree made from the last commit: the agent works, check_command and
    /// the reviewer send it back until both pass, then it is committed. Follow up with the result's peer_id and
    /// workspace_id.
    #[tool(
        name = "agent_run_loop", title = "Have an agent reach a goal", kind = RoutedTask, effect = Acts, output = LoopRun,
        scope = Some(Agents), also = [Write, Shell if check_command, Shell if setup_command], access = Some(Ask),
        summary = Request(goal), card = true, can_wait = true, prose = true,
    )]
    pub struct AgentRunLoop {
        pub workspace_id: WorkspaceId,
        #[schemars(transform = words)]
        pub goal: String,
        /// From list_devices; by default the project's last.
        #[schemars(transform = label, length(max = 200))]
        pub agent: Option<String>,
        /// A shell command that must exit with 0, such as the tests.
        #[schemars(transform = command_line)]
        pub check_command: Option<String>,
        /// An agent or a local model that must approve the diff.
        #[schemars(transform = label, length(max = 200))]
        pub reviewer: Option<String>,
        /// Default 3, at most 20.
        #[schemars(transform = positive)]
        pub max_rounds: Option<u64>,
        /// Where to commit. Default: a new branch, or the one that a worktree workspace is on.
        pub branch: Option<String>,
        /// Push the commit.
        #[serde(default)]
        pub push: bool,
        /// As for workspace_open.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = command_line)]
        pub setup_command: Option<String>,
        /// As for shell_run.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub local_ports: Vec<u16>,
        /// Instead of agent: 2 to 4 who each try it. The best is committed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub agents: Vec<String>,
        /// Open one, and mend its failed checks. It is never merged.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub pull_request: bool,
    }

    /// One agent's loop, among those of a call with `agents`.
    #[tool(
        name = "agent_attempt", title = "An agent's attempt", kind = Part, effect = Acts, output = LoopRun,
        scope = Some(Agents), also = [], access = Some(Ask),
        summary = Object(agent), card = false, prose = true,
    )]
    pub struct AgentAttempt {
        pub agent: String,
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopRun {
    #[serde(flatten)]
    pub worktree: OpenedWorkspace,
    pub reviewer_peer_id: Option<PeerId>,
    pub rounds: Option<u64>,
    /// Of the check.
    #[serde(flatten)]
    pub sandboxing: Sandboxing,
    /// This and `review` are of the latest round.
    pub check: Option<LoopCheck>,
    pub review: Option<LoopReview>,
    #[serde(flatten)]
    pub commit: Committed,
    #[serde(flatten)]
    pub size: Option<DiffSize>,
    pub verdict: Option<LoopVerdict>,
    #[serde(flatten)]
    pub push: Pushed,
    pub pull_request: Option<PullRequestLink>,
    /// Of the pull request, as last seen.
    pub checks: Option<CheckState>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub agent: String,
    pub task_id: TaskId,
    pub status: Status,
    pub won: Option<bool>,
    pub verdict: Option<LoopVerdict>,
    pub rounds: Option<u64>,
    #[serde(flatten)]
    pub size: Option<DiffSize>,
    /// Where its work is. Absent if it changed nothing.
    pub branch: Option<String>,
    /// While its worktree is open.
    pub workspace_id: Option<WorkspaceId>,
    /// The files of its closed worktree that git did not take.
    pub kept_at: Option<String>,
    /// The end of its agent's last words.
    pub said: Option<String>,
    /// Why it did not pass.
    pub problem: Option<String>,
}

impl Attempt {
    pub fn new(agent: &str, task_id: TaskId) -> Self {
        let (won, verdict, rounds, size, branch, workspace_id, kept_at, said, problem) = Default::default();
        Self {
            agent: agent.into(),
            task_id,
            status: Status::Running,
            won,
            verdict,
            rounds,
            size,
            branch,
            workspace_id,
            kept_at,
            said,
            problem,
        }
    }
}

impl TaskOutput for LoopRun {
    fn highlights(&self) -> Highlights {
        let shortfall = match self.verdict {
            // A check that passed did not need the hosts that it was refused.
            Some(LoopVerdict::Passed) => {
                (self.commit.committed == Some(false)).then_some(Shortfall::NothingCommitted)
            }
            _ => self.sandboxing.shortfall(),
        };
        let has_no_winner = !self.attempts.is_empty() && self.attempts.iter().all(|it| it.won.is_none());
        Highlights { shortfall, has_no_winner, ..Highlights::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoopVerdict {
    Passed,
    Failed,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopCheck {
    pub passed: bool,
    pub exit_code: Option<i32>,
    pub timed_out: Option<bool>,
    pub tail: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopReview {
    pub verdict: ReviewVerdict,
    pub findings: String,
    pub was_sent_part_of_diff: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Approved,
    ChangesRequested,
    /// Never counts as approval.
    Unclear,
}

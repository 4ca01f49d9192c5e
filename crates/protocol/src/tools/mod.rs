//! Each tool's declaration: its arguments, its output, and who may call it where.
//!
//! The doc comments of a declaration are what the calling model reads: the type's is the tool's description, and a
//! field's is the argument's. The gateway adds the arguments that many tools share, such as `retry_token`.

mod agents;
mod commands;
mod devices;
mod files;
mod git;
mod mcp;
mod model_admin;
mod models;
mod peer_list;
mod previews;
mod projects;
mod run_loop;
mod schedules;
mod sessions;
mod tasks;
mod workspaces;

pub mod arguments;
mod commit;
mod declaration;
mod file_parameter;
pub mod kind;
mod model_answer;
mod output;
mod peer_turn;
mod pull_request;
pub mod rules;
mod sandboxing;
pub mod schema;
mod standing;
mod task_view;

pub use commit::{Committed, DiffSize, Pushed};
use declaration::tools;
pub use declaration::{Declaration, Effect, Summary, Tool, Visit};
pub use file_parameter::FileParameter;
pub use model_answer::{Bulky, Cut, ModelAnswer, ModelContext};
pub use output::{
    Answer, Changes, ContextUse, FileLink, Highlights, Nothing, OnDevice, Page, Paging, Progress, Refusal,
    Shortfall, TaskOutput,
};
pub use peer_list::*;
pub use peer_turn::{Delivery, EarlierTurn, GivenInput, PeerTurn, PlanStep, Usage};
pub use pull_request::{
    CheckRun, CheckState, Checks, PullRequest, PullRequestLink, RequestState, ReviewComment,
};
pub use sandboxing::Sandboxing;
pub use standing::{Standing, Tone};
pub use task_view::{OpenQuestion, PendingApproval, TaskHeading, TaskLine, TaskView, TurnInBrief};

macro_rules! subjects {
    ($($subject:ident),+) => {
        $(pub use $subject::*;)+

        /// Shows `visitor` every tool, in the order in which hosts list them.
        pub fn visit_all<V: Sized $(+ $subject::all::Visitor)+>(visitor: &mut V) {
            $($subject::all::visit(visitor);)+
        }
    };
}

subjects!(
    devices,
    projects,
    workspaces,
    agents,
    tasks,
    files,
    git,
    run_loop,
    commands,
    schedules,
    previews,
    mcp,
    models,
    model_admin,
    sessions
);

use chrono::{DateTime, FixedOffset, Utc};
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::{Paging, rules::label};
use crate::{Error, Fields, ScheduleId, Status, TaskId};

super::tools! {
    /// Repeats a call that starts a task, such as agent_run_loop. With schedule_id, changes what you pass. For one
    /// later time, use start_at.
    #[tool(
        name = "schedule_set", title = "Set a schedule", kind = Local, effect = Acts, output = SetSchedule,
        scope = None, also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ScheduleSet {
        pub schedule_id: Option<ScheduleId>,
        #[schemars(transform = label, length(max = 200))]
        pub name: Option<String>,
        /// Such as "0 3 * * 1-5".
        #[schemars(transform = label, length(max = 200))]
        pub cron: Option<String>,
        /// The user's, such as Europe/Berlin.
        #[schemars(transform = label, length(max = 200))]
        pub time_zone: Option<String>,
        #[schemars(transform = label, length(max = 200))]
        pub tool: Option<String>,
        pub arguments: Option<Fields>,
        pub paused: Option<bool>,
        #[serde(default)]
        pub delete: bool,
    }

    /// Lists schedules, with their next times and latest runs.
    #[tool(
        name = "schedule_list", title = "List schedules", kind = Local, effect = Reads, output = ScheduleListing,
        scope = None, also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ScheduleList {
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct ListedSchedule {
    pub schedule_id: ScheduleId,
    pub name: Option<String>,
    pub cron: String,
    pub time_zone: String,
    pub tool: String,
    /// Absent if they are large.
    pub arguments: Option<Fields>,
    /// The command or the message.
    pub summary: Option<String>,
    pub paused: bool,
    /// Why it does not run at `next_run`, or at all.
    pub note: Option<&'static str>,
    /// In its own zone.
    pub next_run: Option<DateTime<FixedOffset>>,
    /// Newest first.
    pub runs: Vec<ScheduledRun>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct ScheduledRun {
    pub due_at: DateTime<Utc>,
    /// Absent if the call was refused.
    pub task_id: Option<TaskId>,
    pub status: Status,
    pub exit_code: Option<i32>,
    pub error: Option<Error>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum SetSchedule {
    Set {
        #[serde(flatten)]
        schedule: Box<ListedSchedule>,
        next_runs: Vec<DateTime<FixedOffset>>,
        next: &'static str,
    },
    Deleted {
        schedule_id: ScheduleId,
        deleted: bool,
        next: &'static str,
    },
}

#[derive(Debug, Serialize)]
pub struct ScheduleListing {
    pub schedules: Vec<ListedSchedule>,
    #[serde(flatten)]
    pub paging: Paging,
}

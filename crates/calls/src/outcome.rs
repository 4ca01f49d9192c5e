//! How a call ends. Fronts turn this into words and wire formats; nothing reads those back.

use std::time::Duration;

use longarm_protocol::{
    DeviceId, Error, Status, TaskId, fields_of,
    tools::{Answer, TaskView},
};
use serde::Serialize;

pub enum Outcome {
    Answer(Answer),
    Task(Box<TaskView>),
    /// The task is stored, and cannot be read just now. A caller who was not told its id would start it again.
    Unreadable {
        task_id: TaskId,
        error: Error,
    },
    /// Nothing was stored.
    Refused(Error),
}

impl Outcome {
    pub(crate) fn answer(output: impl Serialize) -> Self {
        Self::Answer(Answer { fields: fields_of(output), ..Answer::default() })
    }

    /// The call's own, or its task's.
    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Answer(answer) => answer.error.as_ref(),
            Self::Task(view) => view.heading.error.as_ref(),
            Self::Unreadable { error, .. } | Self::Refused(error) => Some(error),
        }
    }

    pub fn task_id(&self) -> Option<TaskId> {
        match self {
            Self::Task(view) => Some(view.heading.task_id),
            Self::Unreadable { task_id, .. } => Some(*task_id),
            Self::Answer(_) | Self::Refused(_) => None,
        }
    }

    pub fn task_status(&self) -> Option<Status> {
        if let Self::Task(view) = self { Some(view.heading.status) } else { None }
    }
}

impl From<TaskView> for Outcome {
    fn from(view: TaskView) -> Self {
        Self::Task(Box::new(view))
    }
}

/// A call's outcome, with what its records need besides.
pub struct Ended {
    pub outcome: Outcome,
    /// The device that it was for, once that was known.
    pub device_id: Option<DeviceId>,
    pub took: Duration,
}

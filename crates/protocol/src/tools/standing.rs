//! How a task stands, in words for a person. Pages, the card and notifications all say it from this.

use std::{borrow::Cow, fmt};

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    pub tone: Tone,
    pub label: Cow<'static, str>,
    /// It follows the name of whoever did the work.
    #[serde(skip)]
    pub happened: Cow<'static, str>,
    /// What that means, and the next step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<Cow<'static, str>>,
    /// The task's error, where it adds to the note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

impl Standing {
    pub fn noting(self, note: impl Into<Cow<'static, str>>) -> Self {
        Self { note: Some(note.into()), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Idle,
    Busy,
    Good,
    Warn,
    Bad,
}

impl fmt::Display for Tone {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

//! What is said beside a model's answer, for each tool that asks one.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{ContextUse, Highlights, Shortfall, TaskOutput};

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelAnswer {
    pub model: Option<String>,
    pub context: Option<ModelContext>,
    pub cut_off: Option<Cut>,
    pub reloaded: Option<bool>,
    pub warning: Option<String>,
    pub reasoning: Option<Bulky<String>>,
}

impl TaskOutput for ModelAnswer {
    fn highlights(&self) -> Highlights {
        Highlights {
            context: self.context.map(|ModelContext { used, size, .. }| ContextUse { used, size }),
            shortfall: self.cut_off.map(|_| Shortfall::CutOff),
            ..Highlights::default()
        }
    }
}

/// How full a context is, in tokens. Devices store this with each session.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ModelContext {
    pub used: u64,
    pub size: u64,
    /// The server has not counted a summary until the turn after it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

impl ModelContext {
    pub fn counted(used: impl Into<u64>, size: impl Into<u64>) -> Self {
        Self { used: used.into(), size: size.into(), estimated: false }
    }
}

/// Why an answer ended before the model did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cut {
    MaxOutputTokens,
    ContextFull,
}

/// A value that may be too large for a field.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bulky<T> {
    Here(T),
    /// Says where in the task's output it is.
    InOutput(String),
}

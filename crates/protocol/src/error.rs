//! The refusals and failures that callers see.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Scopes, budget};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or failure. The message names the cause and the mend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// When an agent's limit is lifted, if it says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<DateTime<Utc>>,
    /// What the caller would have to be granted. It never travels, so no device or agent can ask for a scope.
    #[serde(skip)]
    pub missing_scopes: Scopes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    NotFound,
    AmbiguousDevice,
    BindingMismatch,
    RetryTokenConflict,
    DeviceOffline,
    NotAllowed,
    AgentUnavailable,
    AgentAuthRequired,
    AgentFailed,
    AgentLimit,
    PeerClosed,
    PeerLost,
    ContextOverflow,
    ModelFailed,
    Conflict,
    TooLarge,
    RateLimited,
    /// A bug of ours. Repeating the call will not help.
    Internal,
    /// Also stands for any code that a newer gateway or device sends.
    #[serde(other)]
    Unavailable,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), resets_at: None, missing_scopes: Scopes::default() }
    }
}

impl Error {
    /// With a message that weighs at most `weight`.
    pub fn brief(&self, weight: usize) -> Self {
        Self { message: budget::brief(&self.message, weight), ..*self }
    }
}

/// Returns an [`Error`] with the given [`Code`] and a formatted message.
#[macro_export]
macro_rules! refuse {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::Code::$code.because(format!($($message)+)))
    };
}

impl std::fmt::Display for Code {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

//! The refusals and failures that callers see.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or failure. The message names the cause and the mend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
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
    PeerClosed,
    PeerLost,
    ContextOverflow,
    ModelFailed,
    Conflict,
    TooLarge,
    RateLimited,
    /// Also stands for any code that a newer gateway or device sends.
    #[serde(other)]
    Unavailable,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into() }
    }
}

/// Returns an [`Error`] with the given [`Code`] and a formatted message.
#[macro_export]
macro_rules! refuse {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::Code::$code.because(format!($($message)+)))
    };
}

/// The database's own words go to the log, never to a caller.
#[cfg(feature = "sqlx")]
impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        tracing::warn!(%error, "the database failed");
        Code::Unavailable.because(
            "The gateway's database did not answer. Repeat the call in a moment, with the same retry_token if it had one.",
        )
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

//! Tells people and hosts what happened while they were away.
//!
//! Triggers (`migrations/0003_notifications.sql`) fill an outbox in each event's own transaction, and the sender
//! empties it. Delivery is at least once, and a repeat has the same id.

pub mod channels;
mod email;
mod http;
mod notice;
mod outbox;
mod push;
mod sender;
pub mod subscriptions;
mod webhook;

pub use notice::Event;
pub use outbox::delete_stale;
pub use sender::{run, send_test};

/// Why a notification did not arrive. The reason is shown to the person, so it never quotes the receiver.
struct Failure {
    reason: String,
    lasting: Lasting,
}

/// What will never get through.
#[derive(PartialEq)]
enum Lasting {
    No,
    Message,
    Channel,
}

impl Failure {
    fn passing(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), lasting: Lasting::No }
    }
}

impl From<longarm_protocol::Error> for Failure {
    fn from(error: longarm_protocol::Error) -> Self {
        Self::passing(error.message)
    }
}

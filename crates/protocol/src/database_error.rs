//! Tells an outage of the database from a fault in our own SQL. Its own words go to the log, never to a caller.

use crate::{Code, Error};

/// SQLSTATE classes and codes that say how the server is, and nothing about the statement.
const OUTAGES: [&str; 10] = [
    "08",    // the connection
    "25006", // a standby, after a failover
    "25P03", // a transaction left idle for too long
    "28",    // the login
    "3D",    // no such database
    "40",    // a deadlock
    "53",    // out of disk, memory or connections
    "55",    // a lock, or a database that takes no connections
    "57",    // shut down or cancelled
    "58",    // the server's own I/O
];

fn is_outage(error: &sqlx::Error) -> bool {
    use sqlx::Error::{BeginFailed, Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
    match error {
        Database(error) => {
            error.code().is_none_or(|code| OUTAGES.iter().any(|class| code.starts_with(class)))
        }
        Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed | BeginFailed => true,
        _ => false,
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        if is_outage(&error) {
            tracing::warn!(%error, "the database failed");
            return Code::Unavailable.because(
                "The gateway's database is not in service. Repeat the call in a moment, with the same retry_token if it had one.",
            );
        }
        // A decoder's message may quote the stored value, which may be a prompt.
        match &error {
            sqlx::Error::ColumnDecode { index, .. } => {
                tracing::error!(column = index, "bug: cannot read a stored value")
            }
            _ => tracing::error!(%error, "bug: the database refused a statement"),
        }
        Code::Internal.because(
            "The gateway hit a fault of its own, so repeating the call will not help. Its operator should look in its log.",
        )
    }
}

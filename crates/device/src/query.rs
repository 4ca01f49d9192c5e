//! Queries: calls that change nothing, and so need no journal.

use std::{panic::AssertUnwindSafe, path::Path, sync::Arc};

use futures_util::FutureExt;
use longarm_protocol::{
    Access, Code, Result,
    frames::{FromDevice, Operation},
    wire::{Lane, MAX_FRAME, MAX_MESSAGE, Outbox},
};
use tokio::sync::Semaphore;

use crate::{daemon::Daemon, dispatch, link::Session, policy::Workspace};

/// A query keeps its turn until the link has room for its reply, so this bounds what a slow link can pile up.
static TURNS: Semaphore = Semaphore::const_new(64);

pub struct Query {
    pub daemon: Arc<Daemon>,
    workspace: Option<String>,
}

impl Query {
    /// The call's workspace, if the rules give it at least the access `needed`.
    pub fn workspace(&self, needed: Access) -> Result<Workspace> {
        self.daemon.policy.rules().workspace(Path::new(self.workspace.as_deref().unwrap_or_default()), needed)
    }
}

pub fn answer(daemon: &Arc<Daemon>, session: &Arc<Session>, number: u64, mut operation: Operation) {
    let (query, session) =
        (Query { daemon: daemon.clone(), workspace: operation.workspace.take() }, session.clone());
    tokio::spawn(async move {
        session.closed.run_until_cancelled(reply(&session.outbox, number, query, operation)).await;
    });
}

async fn reply(outbox: &Outbox, number: u64, query: Query, operation: Operation) {
    let _turn = TURNS.acquire().await;
    let work = AssertUnwindSafe(Box::pin(dispatch::query(query, &operation))).catch_unwind();
    let result = work.await.unwrap_or_else(|_| {
        Err(Code::Unavailable.because("The computer's daemon hit a fault. Its log has the details."))
    });
    let frame =
        |result| serde_json::to_vec(&FromDevice::Reply { number, result }).expect("frames are plain data");
    match frame(result) {
        small if small.len() <= 4 * MAX_MESSAGE => outbox.push_json(Lane::Quick, &small),
        large if large.len() <= MAX_FRAME => {
            outbox.drained_to(Lane::Bulk, MAX_FRAME / 4).await;
            outbox.push_json(Lane::Bulk, &large);
        }
        _ => {
            let error = Code::TooLarge
                .because(format!("The answer is over the limit of {MAX_FRAME} bytes. Ask for less."));
            outbox.push_json(Lane::Quick, &frame(Err(error)));
        }
    }
}

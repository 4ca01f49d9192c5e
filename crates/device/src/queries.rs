//! The path of a query: a call that changes nothing, and so needs no journal.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use longarm_protocol::{
    Code, LinkFeature, Result,
    frames::{FromDevice, Operation, Reply},
    refuse,
    wire::{Lane, MAX_FRAME, MAX_MESSAGE, Outbox},
};
use tokio::sync::Semaphore;

use crate::{artifacts::GATEWAY_TOO_OLD, dispatch, services::Services, session::Session};

/// A query keeps its turn until there is room for its reply, so this bounds what a slow link can pile up.
static TURNS: Semaphore = Semaphore::const_new(64);

pub fn answer(services: &Arc<Services>, session: &Arc<Session>, number: u64, operation: Operation) {
    let (services, session) = (services.clone(), session.clone());
    tokio::spawn(async move {
        let answering = async {
            let _turn = TURNS.acquire().await;
            send(&session.outbox, number, reply_to(&services, &session, &operation).await).await;
        };
        session.closed.run_until_cancelled(answering).await;
    });
}

async fn reply_to(services: &Services, session: &Session, operation: &Operation) -> Result<Reply> {
    let Ok(answer) = AssertUnwindSafe(dispatch::query(services, operation)).catch_unwind().await else {
        refuse!(Unavailable, "The computer's daemon hit a fault. Its log has the details.");
    };
    let (reply, artifacts) = answer?;
    if !artifacts.is_empty() {
        if !session.gateway_has(LinkFeature::Streams) {
            refuse!(Unavailable, "{GATEWAY_TOO_OLD}");
        }
        session.reply_artifacts.keep(artifacts).await;
    }
    Ok(reply)
}

async fn send(outbox: &Outbox, number: u64, result: Result<Reply>) {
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

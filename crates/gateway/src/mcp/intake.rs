//! Reads a request's body, within limits of size and time and within the memory that calls may hold.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::body::{Body, BodyDataStream};
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use longarm_protocol::{AccountId, Code, Result, refuse, tools::arguments::count_values};
use parking_lot::Mutex;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(120);

/// How long the rest of a refused body is read and thrown away. Closing at once would hide the refusal from a client
/// that is still sending.
const LINGER: Duration = Duration::from_secs(10);

/// The calls under way may hold this many bodies of the largest size, and never less than the floor.
const POOL_IN_BODIES: usize = 16;
const POOL_FLOOR: usize = 128 << 20;

/// Each account may hold this part of the pool's size even when others have used it up.
const ASSURED_PART: usize = 8;

/// What a call costs besides its body.
const OVERHEAD: usize = 32 << 10;

/// What each of its values costs once parsed.
const VALUE: usize = 512;

pub struct Intake {
    max_body: usize,
    held: Mutex<Holdings>,
}

#[derive(Default)]
struct Holdings {
    by_account: HashMap<AccountId, usize>,
    all: usize,
}

/// Part of the pool, until dropped.
pub struct Held {
    intake: Arc<Intake>,
    account: AccountId,
    bytes: usize,
}

impl Intake {
    pub fn new(max_body: usize) -> Arc<Self> {
        Arc::new(Self { max_body, held: Mutex::default() })
    }

    pub async fn read(self: &Arc<Self>, account: AccountId, body: Body) -> Result<(Bytes, Held)> {
        let (mut chunks, mut held) =
            (body.into_data_stream(), Held { intake: self.clone(), account, bytes: 0 });
        let late = |_| {
            Err(Code::InvalidArgument
                .because(format!("The request took over {} s to arrive. Send it again.", PATIENCE.as_secs())))
        };
        let body = timeout(PATIENCE, self.collect(&mut chunks, &mut held)).await.unwrap_or_else(late);
        if body.is_err() {
            tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = chunks.next().await {} }));
        }
        Ok((body?, held))
    }

    async fn collect(&self, chunks: &mut BodyDataStream, held: &mut Held) -> Result<Bytes> {
        let (mut body, declared) =
            (BytesMut::new(), axum::body::HttpBody::size_hint(chunks).lower() as usize);
        held.add(OVERHEAD)?;
        while declared.max(body.len()) <= self.max_body {
            let Some(chunk) = chunks.next().await else {
                held.add(VALUE * count_values(&body)?)?;
                return Ok(body.freeze());
            };
            let chunk = chunk
                .map_err(|_| Code::InvalidArgument.because("The request was cut off. Send it again."))?;
            held.add(chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        refuse!(TooLarge, "The request is over the limit of {} bytes. Send less, or split it.", self.max_body)
    }
}

impl Held {
    fn add(&mut self, bytes: usize) -> Result<()> {
        let pool = POOL_FLOOR.max(POOL_IN_BODIES * self.intake.max_body);
        let Holdings { by_account, all } = &mut *self.intake.held.lock();
        let own = by_account.entry(self.account).or_default();
        if *all + bytes > pool && *own + bytes > pool / ASSURED_PART {
            refuse!(
                RateLimited,
                "The calls under way are at their limit of {pool} bytes. Let some end, then repeat the call."
            );
        }
        *own += bytes;
        *all += bytes;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let Holdings { by_account, all } = &mut *self.intake.held.lock();
        by_account.entry(self.account).and_modify(|own| *own -= self.bytes);
        *all -= self.bytes;
    }
}

//! Byte streams with flow control, over anything that carries packets in order: a device's link, or NATS.
//!
//! A writer sends only what the reader has given it credit for, so a slow reader holds at most one window, and
//! holds up nothing else on the carrier. A packet that the carrier loses breaks the stream; it never leaves a gap.

mod link;
mod packet;
mod source;

use std::{pin::pin, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
pub use link::Streams;
pub use packet::Packet;
use parking_lot::Mutex;
pub use source::{FilePart, Source};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::Notify,
    time::timeout,
};

use crate::{Code, Error, Result, refuse};

/// The most bytes of one stream that are under way or unread.
pub const WINDOW: u64 = 1 << 20;

const CARRIED_AT_ONCE: usize = 32 << 10;

/// How long bytes that lie ready may take to come. A link that is dead is given up sooner.
const STALL: Duration = Duration::from_secs(45);

/// One end. One task may read while another writes. Dropping it fails whatever the other end has yet to do, except
/// for reading what was written before [`Self::finish`].
pub struct ByteStream {
    shared: Arc<Shared>,
    chunk: usize,
    window: u64,
    send: Box<dyn Fn(Packet) + Send + Sync>,
}

/// Where the carrier puts the other end's packets. Dropping it says that the carrier is gone.
pub struct Inlet(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    readable: Notify,
    writable: Notify,
}

/// Counts are in bytes from the stream's start.
#[derive(Default)]
struct State {
    unread: BytesMut,
    received: u64,
    granted: u64,
    received_all: bool,
    sent: u64,
    credit: u64,
    failure: Option<Error>,
}

impl ByteStream {
    /// `send` hands a packet to the carrier. None holds more than `chunk` bytes of data.
    pub fn new(chunk: usize, send: impl Fn(Packet) + Send + Sync + 'static) -> (Self, Inlet) {
        let shared = Arc::<Shared>::default();
        (Self { shared: shared.clone(), chunk, window: WINDOW, send: Box::new(send) }, Inlet(shared))
    }

    /// Lets fewer bytes than [`WINDOW`] be under way to this end.
    pub fn with_window(mut self, window: u64) -> Self {
        self.window = window;
        self
    }

    /// The next bytes, or `None` once the other end has finished. Safe to drop unfinished.
    pub async fn read(&self) -> Result<Option<Bytes>> {
        loop {
            {
                let state = &mut *self.shared.state.lock();
                if state.granted - state.received <= self.window / 2
                    && !state.received_all
                    && state.failure.is_none()
                {
                    state.granted = state.received + self.window;
                    (self.send)(Packet::Credit { up_to: state.granted });
                }
                match &state.failure {
                    _ if !state.unread.is_empty() => return Ok(Some(state.unread.split().freeze())),
                    _ if state.received_all => return Ok(None),
                    Some(failure) => return Err(failure.clone()),
                    None => {}
                }
            }
            self.shared.readable.notified().await;
        }
    }

    /// As [`Self::read`], for bytes that lie ready at the other end.
    pub async fn read_promptly(&self) -> Result<Option<Bytes>> {
        let stalled = |_| Code::Unavailable.because("A transfer has stalled. Repeat the call.");
        timeout(STALL, self.read()).await.map_err(stalled)?
    }

    /// All that is left to read, which must be exactly `size` bytes.
    pub async fn read_whole(&self, size: u64) -> Result<Vec<u8>> {
        let mut whole = Vec::new();
        while let Some(bytes) = self.read_promptly().await? {
            whole.extend_from_slice(&bytes);
            if whole.len() as u64 > size {
                break;
            }
        }
        if whole.len() as u64 != size {
            refuse!(
                Unavailable,
                "A transfer did not have the {size} bytes that were announced. Repeat the call."
            );
        }
        Ok(whole)
    }

    /// Waits for as long as the reader has no room.
    pub async fn write(&self, mut bytes: Bytes) -> Result<()> {
        while !bytes.is_empty() {
            let room = {
                let state = &mut *self.shared.state.lock();
                state.failure.clone().map_or(Ok(()), Err)?;
                let room = (state.credit - state.sent).min(self.chunk.min(bytes.len()) as u64);
                if room > 0 {
                    (self.send)(Packet::Data { offset: state.sent, bytes: bytes.split_to(room as usize) });
                    state.sent += room;
                }
                room
            };
            if room == 0 {
                self.shared.writable.notified().await;
            }
        }
        Ok(())
    }

    /// Says that all is written.
    pub fn finish(&self) {
        (self.send)(Packet::End { length: self.shared.state.lock().sent });
    }

    /// Ends the stream, and tells the other end why.
    pub fn fail(&self, error: Error) {
        self.shared.fail(error.clone());
        (self.send)(Packet::Reset(error));
    }

    /// Finishes or fails, as the writing went.
    pub fn end_with(&self, outcome: Result<()>) {
        outcome.map_or_else(|error| self.fail(error), |()| self.finish());
    }

    /// Writes all that this end reads to `other`. A failure of either is passed on to the other.
    pub async fn copy_to(&self, other: &Self) -> Result<()> {
        while let Some(bytes) = self.read().await.inspect_err(|error| other.fail(error.clone()))? {
            other.write(bytes).await.inspect_err(|error| self.fail(error.clone()))?;
        }
        other.finish();
        Ok(())
    }

    /// Joins it to a connection, until both ways have ended, or one has and the other does not follow.
    pub async fn carry(&self, connection: impl AsyncRead + AsyncWrite) -> Result<()> {
        let (mut reader, mut writer) = tokio::io::split(connection);
        let broken = |error| Code::Unavailable.because(format!("A connection broke: {error}."));
        let inward = async {
            while let Some(bytes) = self.read().await? {
                writer.write_all(&bytes).await.map_err(broken)?;
            }
            writer.shutdown().await.map_err(broken)
        };
        let outward = async {
            let mut bytes = BytesMut::new();
            loop {
                bytes.reserve(CARRIED_AT_ONCE);
                if reader.read_buf(&mut bytes).await.map_err(broken)? == 0 {
                    self.finish();
                    return Ok(());
                }
                self.write(bytes.split().freeze()).await?;
            }
        };
        let (mut inward, mut outward) = (pin!(inward), pin!(outward));
        // A server can answer and close before it has read all, and its answer must still arrive.
        let rest = tokio::select! {
            ended = &mut inward => match ended {
                Err(error) if self.shared.state.lock().failure.is_some() => return Err(error),
                _ => timeout(STALL, outward).await,
            },
            ended = &mut outward => {
                ended.unwrap_or_else(|error| self.fail(error));
                timeout(STALL, inward).await
            }
        };
        rest.unwrap_or(Ok(()))
    }
}

impl Drop for ByteStream {
    fn drop(&mut self) {
        self.fail(Code::Unavailable.because("The other end gave up the transfer. Repeat the call."));
    }
}

impl Shared {
    fn fail(&self, error: Error) {
        self.state.lock().failure.get_or_insert(error);
        self.readable.notify_one();
        self.writable.notify_one();
    }
}

impl Inlet {
    pub fn receive(&self, packet: Packet) {
        let mut state = self.0.state.lock();
        let is_open = state.failure.is_none() && !state.received_all;
        let failure = match packet {
            Packet::Credit { up_to } => {
                state.credit = state.credit.max(up_to);
                return self.0.writable.notify_one();
            }
            Packet::Data { offset, bytes }
                if is_open && offset == state.received && bytes.len() as u64 <= state.granted - offset =>
            {
                state.received += bytes.len() as u64;
                state.unread.extend_from_slice(&bytes);
                return self.0.readable.notify_one();
            }
            Packet::End { length } if is_open && length == state.received => {
                state.received_all = true;
                return self.0.readable.notify_one();
            }
            Packet::Data { .. } | Packet::End { .. } => {
                Code::Unavailable.because("Part of a transfer was lost on the way. Repeat the call.")
            }
            Packet::Reset(error) => error,
        };
        drop(state);
        self.0.fail(failure);
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        self.0.fail(Code::Unavailable.because("The connection was lost during a transfer. Repeat the call."));
    }
}

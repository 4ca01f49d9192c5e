//! How frames travel in WebSocket messages.
//!
//! Frames are lines of JSON in two byte streams. A binary message is a lane's number and that lane's next bytes, so
//! small frames share a message, a large one never swells the socket's buffers, and it holds up only its own lane.

use std::pin::pin;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Notify;

use crate::{Result, refuse};

/// The largest WebSocket message.
pub const MAX_MESSAGE: usize = 16 * 1024;

/// The largest frame: room for a 20 MB image in base64.
pub const MAX_FRAME: usize = 32 << 20;

/// Frames keep their order within a lane.
#[derive(Clone, Copy)]
pub enum Lane {
    /// Control frames, queries and small replies.
    Quick,
    /// Tasks, reports and large replies.
    Bulk,
}

/// Frames waiting for the socket. Anyone may push; one writer takes.
#[derive(Default)]
pub struct Outbox {
    lanes: Mutex<Lanes>,
    filled: Notify,
    drained: Notify,
}

#[derive(Default)]
struct Lanes {
    bytes: [BytesMut; 2],
    last: usize,
}

impl Outbox {
    pub fn push(&self, lane: Lane, frame: &impl Serialize) {
        self.push_json(lane, &serde_json::to_vec(frame).expect("frames are plain data"));
    }

    /// Pushes a frame that is already one line of JSON.
    pub fn push_json(&self, lane: Lane, json: &[u8]) {
        let bytes = &mut self.lanes.lock().bytes[lane as usize];
        bytes.reserve(json.len() + 1);
        bytes.put_slice(json);
        bytes.put_u8(b'\n');
        self.filled.notify_one();
    }

    /// How many bytes wait in `lane`.
    pub fn waiting(&self, lane: Lane) -> usize {
        self.lanes.lock().bytes[lane as usize].len()
    }

    /// Waits until `lane` holds at most `bytes`.
    pub async fn drained_to(&self, lane: Lane, bytes: usize) {
        while self.waiting(lane) > bytes {
            let mut drained = pin!(self.drained.notified());
            drained.as_mut().enable();
            if self.waiting(lane) > bytes {
                drained.await;
            }
        }
    }

    pub async fn next_message(&self) -> Bytes {
        loop {
            if let Some(message) = self.take_message() {
                return message;
            }
            self.filled.notified().await;
        }
    }

    /// The next message, from each lane in turn.
    pub fn take_message(&self) -> Option<Bytes> {
        let lanes = &mut *self.lanes.lock();
        let lane = [1 - lanes.last, lanes.last].into_iter().find(|&lane| !lanes.bytes[lane].is_empty())?;
        lanes.last = lane;
        let bytes = &mut lanes.bytes[lane];
        let length = bytes.len().min(MAX_MESSAGE - 1);
        let message = [&[lane as u8], &bytes[..length]].concat();
        bytes.advance(length);
        if bytes.is_empty() {
            // Most links are idle most of the time, and should hold no memory then.
            *bytes = BytesMut::new();
        }
        self.drained.notify_waiters();
        Some(message.into())
    }
}

/// Puts messages back together into frames.
#[derive(Default)]
pub struct Inbox {
    unfinished: [Vec<u8>; 2],
}

impl Inbox {
    /// The frames that `message` completes, each with its size in bytes.
    pub fn receive<F: DeserializeOwned>(&mut self, message: &[u8]) -> Result<Vec<(F, usize)>> {
        let Some((&lane @ (0 | 1), mut rest)) = message.split_first() else {
            refuse!(InvalidArgument, "A link message names no lane.");
        };
        let unfinished = &mut self.unfinished[usize::from(lane)];
        let mut frames = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', rest) {
            if unfinished.is_empty() {
                frames.extend(parse(&rest[..end]));
            } else {
                unfinished.extend_from_slice(&rest[..end]);
                frames.extend(parse(&std::mem::take(unfinished)));
            }
            rest = &rest[end + 1..];
        }
        if unfinished.len() + rest.len() > MAX_FRAME {
            refuse!(TooLarge, "A link frame is over {MAX_FRAME} bytes.");
        }
        unfinished.extend_from_slice(rest);
        Ok(frames)
    }
}

fn parse<F: DeserializeOwned>(line: &[u8]) -> Option<(F, usize)> {
    // The parser's message may quote the frame, and frames hold prompts.
    let frame =
        serde_json::from_slice(line).inspect_err(|_| tracing::debug!("passed over an unknown frame")).ok()?;
    Some((frame, line.len()))
}

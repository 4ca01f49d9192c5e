//! How frames travel in WebSocket messages.
//!
//! Frames are lines of JSON in two lanes. A binary message is a lane's number and that lane's next bytes, so small
//! frames share a message, a large one never swells the socket's buffers, and it holds up only its own lane. Each
//! message of a third lane is one packet of a [byte stream](crate::stream).

use std::{collections::VecDeque, pin::pin};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Notify;

use crate::{Result, refuse};

/// The largest WebSocket message.
pub const MAX_MESSAGE: usize = 16 * 1024;

/// The largest frame: room for the largest request that an operator may allow.
pub const MAX_FRAME: usize = 32 << 20;

const PACKET_LANE: u8 = 2;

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
    /// Whole messages. The streams' windows bound them.
    packets: VecDeque<Bytes>,
    last: u8,
}

impl Lanes {
    fn take(&mut self, lane: u8) -> Option<Bytes> {
        // Most links are idle most of the time, and should hold no memory then.
        let Some(bytes) = self.bytes.get_mut(usize::from(lane)) else {
            let packet = self.packets.pop_front();
            if self.packets.is_empty() {
                self.packets = VecDeque::new();
            }
            return packet;
        };
        let length = Some(bytes.len().min(MAX_MESSAGE - 1)).filter(|&length| length > 0)?;
        let message = [&[lane], &bytes[..length]].concat();
        bytes.advance(length);
        if bytes.is_empty() {
            *bytes = BytesMut::new();
        }
        Some(message.into())
    }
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

    /// Pushes the parts of one packet, which must fit in a message.
    pub(crate) fn push_packet(&self, parts: [&[u8]; 2]) {
        self.lanes.lock().packets.push_back([&[PACKET_LANE], parts[0], parts[1]].concat().into());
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
        let in_turn = [1, 2, 3].map(|step| (lanes.last + step) % 3);
        let message = in_turn.into_iter().find_map(|lane| lanes.take(lane))?;
        lanes.last = message[0];
        self.drained.notify_waiters();
        Some(message)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Received<'a, F> {
    /// With its size in bytes.
    Frame(F, usize),
    /// A line that is no frame we know. It may hold prompts, so it must not be logged.
    Unreadable(Vec<u8>),
    /// For [`Streams::receive`](crate::stream::Streams::receive).
    Packet(&'a [u8]),
}

/// Puts messages back together into frames.
#[derive(Default)]
pub struct Inbox {
    unfinished: [Vec<u8>; 2],
}

impl Inbox {
    /// What `message` completes.
    pub fn receive<'a, F: DeserializeOwned>(&mut self, message: &'a [u8]) -> Result<Vec<Received<'a, F>>> {
        let (unfinished, mut rest) = match message.split_first() {
            Some((&PACKET_LANE, packet)) => return Ok(vec![Received::Packet(packet)]),
            Some((&lane @ (0 | 1), rest)) => (&mut self.unfinished[usize::from(lane)], rest),
            _ => refuse!(InvalidArgument, "A link message names no lane."),
        };
        let mut frames = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', rest) {
            if unfinished.is_empty() {
                frames.push(parse(&rest[..end]));
            } else {
                unfinished.extend_from_slice(&rest[..end]);
                frames.push(parse(&std::mem::take(unfinished)));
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

fn parse<F: DeserializeOwned>(line: &[u8]) -> Received<'static, F> {
    match serde_json::from_slice(line) {
        Ok(frame) => Received::Frame(frame, line.len()),
        Err(_) => Received::Unreadable(line.to_vec()),
    }
}

//! The streams of one device link. The gateway opens each, by sending its [`Source`] in JSON under a new number.
//! After that, a message of the packet lane is that number and a packet.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{ByteStream, Inlet, Packet, Source};
use crate::{
    Code, Result, refuse,
    wire::{MAX_MESSAGE, Outbox},
};

const MAX_OPEN: usize = 512;

/// After the lane, the stream's number and the packet's header.
const CHUNK: usize = MAX_MESSAGE - 1 - 8 - Packet::HEADER;

pub struct Streams {
    outbox: Arc<Outbox>,
    table: Arc<Mutex<Table>>,
}

#[derive(Default)]
struct Table {
    last_number: u64,
    inlets: HashMap<u64, Arc<Inlet>>,
    is_closed: bool,
}

impl Streams {
    pub fn over(outbox: Arc<Outbox>) -> Self {
        Self { outbox, table: Arc::default() }
    }

    /// For the gateway.
    pub fn open(&self, source: &Source) -> Result<ByteStream> {
        let table = &mut *self.table.lock();
        if table.is_closed {
            refuse!(DeviceOffline, "The computer's link closed just now. Repeat the call in a moment.");
        }
        if table.inlets.len() >= MAX_OPEN {
            refuse!(
                RateLimited,
                "The computer has {MAX_OPEN} transfers under way. Repeat the call in a moment."
            );
        }
        let (number, json) =
            (table.last_number + 1, serde_json::to_vec(source).expect("sources are plain data"));
        if json.len() > CHUNK {
            refuse!(InvalidArgument, "That path is too long.");
        }
        self.outbox.push_packet([&number.to_be_bytes(), &json]);
        Ok(self.add(table, number).with_window(source.window()))
    }

    /// For the gateway. False if the message is no packet. One for a stream that has ended is no fault.
    pub fn receive(&self, message: &[u8]) -> bool {
        let Some((number, packet)) =
            split(message).and_then(|(number, rest)| Some((number, Packet::decode(rest)?)))
        else {
            return false;
        };
        // A stream takes the table's lock while it holds its own.
        let inlet = self.table.lock().inlets.get(&number).cloned();
        inlet.inspect(|inlet| inlet.receive(packet));
        true
    }

    /// For the device: as [`Self::receive`], and gives the stream that the message opens, if any.
    pub fn accept(&self, message: &[u8]) -> Option<(Source, ByteStream)> {
        let (number, source) = split(message)?;
        let opened = Some(&mut *self.table.lock())
            .filter(|table| number > table.last_number)
            .map(|table| self.add(table, number));
        let Some(stream) = opened else {
            self.receive(message);
            return None;
        };
        let unknown = || {
            Code::Unavailable
                .because("Longarm on that computer is too old for this. The user must upgrade it.")
        };
        let source = serde_json::from_slice(source).inspect_err(|_| stream.fail(unknown())).ok()?;
        Some((source, stream))
    }

    /// Fails every stream, for a link that has ended.
    pub fn close(&self) {
        let closed =
            std::mem::replace(&mut *self.table.lock(), Table { is_closed: true, ..Table::default() });
        drop(closed);
    }

    fn add(&self, table: &mut Table, number: u64) -> ByteStream {
        let (outbox, shared) = (self.outbox.clone(), self.table.clone());
        let (stream, inlet) = ByteStream::new(CHUNK, move |packet| {
            let was_open = match packet {
                Packet::Reset(_) => {
                    let removed = shared.lock().inlets.remove(&number);
                    removed.is_some()
                }
                _ => shared.lock().inlets.contains_key(&number),
            };
            if was_open {
                outbox.push_packet([&number.to_be_bytes(), &packet.encode()]);
            }
        });
        table.last_number = number;
        table.inlets.insert(number, Arc::new(inlet));
        stream
    }
}

fn split(message: &[u8]) -> Option<(u64, &[u8])> {
    message.split_first_chunk().map(|(number, rest)| (u64::from_be_bytes(*number), rest))
}

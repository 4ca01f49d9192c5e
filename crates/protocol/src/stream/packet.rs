//! A stream's packets as bytes: a tag, a big-endian count, and then data or an error in JSON.

use bytes::Bytes;

use crate::Error;

const DATA: u8 = 0;
const CREDIT: u8 = 1;
const END: u8 = 2;
const RESET: u8 = 3;

/// So that a reset fits any carrier's message.
const MAX_ERROR_WEIGHT: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packet {
    Data {
        offset: u64,
        bytes: Bytes,
    },
    /// The other end may send until the stream has this many bytes.
    Credit {
        up_to: u64,
    },
    End {
        length: u64,
    },
    /// The sender's end is gone.
    Reset(Error),
}

impl Packet {
    /// What a packet adds to its data.
    pub const HEADER: usize = 1 + 8;

    pub fn encode(&self) -> Vec<u8> {
        let packet = |tag: u8, count: u64, rest: &[u8]| [&[tag], &count.to_be_bytes()[..], rest].concat();
        match self {
            Self::Data { offset, bytes } => packet(DATA, *offset, bytes),
            Self::Credit { up_to } => packet(CREDIT, *up_to, &[]),
            Self::End { length } => packet(END, *length, &[]),
            Self::Reset(error) => {
                let error = error.brief(MAX_ERROR_WEIGHT);
                packet(RESET, 0, &serde_json::to_vec(&error).expect("errors are plain data"))
            }
        }
    }

    pub fn decode(packet: &[u8]) -> Option<Self> {
        let (&tag, rest) = packet.split_first()?;
        let (count, rest) = rest.split_first_chunk()?;
        let count = u64::from_be_bytes(*count);
        match tag {
            DATA => Some(Self::Data { offset: count, bytes: Bytes::copy_from_slice(rest) }),
            CREDIT => Some(Self::Credit { up_to: count }),
            END => Some(Self::End { length: count }),
            RESET => serde_json::from_slice(rest).ok().map(Self::Reset),
            _ => None,
        }
    }
}

//! JSON from other programs, as valid Unicode. They pass on raw bytes, and cut strings in the middle of a pair.

use std::io;

use tokio::io::AsyncRead;
use tokio_util::{
    bytes::{Bytes, BytesMut},
    codec::{Decoder, FramedRead},
};

pub const MAX_LINE_BYTES: usize = 16 << 20;

/// Puts U+FFFD for each byte that is not UTF-8, and for each escape of half a surrogate pair.
pub fn decode(bytes: &[u8]) -> String {
    const ESCAPE: usize = r"\ud800".len();
    let mut text = encoding_rs::UTF_8.decode_with_bom_removal(bytes).0.into_owned();
    let mut at = 0;
    while let Some(skipped) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += skipped;
        at += match escaped_unit(&text, at) {
            Some(0xD800..0xDC00) if matches!(escaped_unit(&text, at + ESCAPE), Some(0xDC00..0xE000)) => {
                2 * ESCAPE
            }
            Some(0xD800..0xE000) => {
                text.replace_range(at..at + ESCAPE, r"\ufffd");
                ESCAPE
            }
            // An escaped backslash starts no escape.
            _ => 2,
        };
    }
    text
}

fn escaped_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..)?.strip_prefix(r"\u")?.get(..4)?, 16).ok()
}

pub enum Line {
    /// With its line end.
    Whole(String),
    /// What followed the last line end.
    Unfinished(String),
    /// One of the pieces of a line over [`MAX_LINE_BYTES`], as it came.
    Oversized(Bytes),
}

impl Line {
    /// Fails with [`io::ErrorKind::FileTooLarge`] for one that is oversized.
    pub fn into_text(self) -> io::Result<String> {
        match self {
            Self::Whole(text) | Self::Unfinished(text) => Ok(text),
            Self::Oversized(_) => Err(io::ErrorKind::FileTooLarge.into()),
        }
    }
}

pub type Lines<R> = FramedRead<R, Splitter>;

/// A stream of lines, each through [`decode`].
pub fn lines<R: AsyncRead>(reader: R) -> Lines<R> {
    FramedRead::new(reader, Splitter::default())
}

#[derive(Default)]
pub struct Splitter {
    searched: usize,
    in_oversized: bool,
}

impl Decoder for Splitter {
    type Item = Line;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        let end = memchr::memchr(b'\n', &buffer[self.searched..]).map(|at| self.searched + at + 1);
        let length = end.unwrap_or(buffer.len());
        let is_oversized = length > MAX_LINE_BYTES || self.in_oversized && length > 0;
        if end.is_none() && !is_oversized {
            self.searched = length;
            return Ok(None);
        }
        *self = Self { searched: 0, in_oversized: end.is_none() };
        let bytes = buffer.split_to(length);
        Ok(Some(if is_oversized { Line::Oversized(bytes.freeze()) } else { Line::Whole(decode(&bytes)) }))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        Ok(self.decode(buffer)?.or_else(|| {
            self.searched = 0;
            (!buffer.is_empty()).then(|| Line::Unfinished(decode(&buffer.split())))
        }))
    }
}

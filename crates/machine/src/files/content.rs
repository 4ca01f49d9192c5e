//! What a file's bytes are: text in an encoding that it declares, or an image.

use std::{
    fs::File,
    io::{ErrorKind, Read, Seek},
};

use encoding_rs::{Encoding, UTF_8};
use longarm_protocol::{Code, Error, Result, refuse};

use crate::folder::{Place, explain};

pub(crate) const MEGABYTE: u64 = 1 << 20;

/// The whole of the file at `place`, which may be no more than `limit` bytes.
pub(crate) fn read_at(path: &str, place: &Place, limit: u64) -> Result<Vec<u8>> {
    let (file, metadata) = place.open()?;
    if metadata.is_dir() {
        return Err(place.explain(&ErrorKind::IsADirectory.into()));
    }
    read_whole(path, &file, metadata.len(), limit)
}

/// The whole of a file of `size` bytes, which may be no more than `limit`.
pub(crate) fn read_whole(path: &str, file: &File, size: u64, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve_exact(size as usize + 1);
        file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| explain(path.as_ref(), &error))?;
    }
    if size.max(bytes.len() as u64) > limit {
        refuse!(TooLarge, "{path} is over the limit of {} MB. Use a smaller file.", limit / MEGABYTE);
    }
    Ok(bytes)
}

/// The first `count` bytes of a file, or all that it has.
pub(crate) fn read_start(path: &str, mut file: &File, count: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count as usize);
    let read = file.rewind().and_then(|()| file.take(count).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| explain(path.as_ref(), &error))
}

/// The encoding that a file's BOM declares, and the BOM's length. Nothing else is guessed.
pub(crate) fn encoding_of(start: &[u8]) -> (&'static Encoding, usize) {
    Encoding::for_bom(start).unwrap_or((UTF_8, 0))
}

pub(crate) fn decode(path: &str, bytes: &[u8]) -> Result<String> {
    let (encoding, bom) = encoding_of(bytes);
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom..]);
    text.filter(|text| !text.contains('\0')).map(String::from).ok_or_else(|| not_text(path, bytes))
}

pub(crate) fn not_text(path: &str, sample: &[u8]) -> Error {
    let cause = if sample.contains(&0) {
        "is binary, or text in a wide encoding other than UTF-16 with a BOM"
    } else {
        "is not valid UTF-8: it may be in a legacy code page, such as Windows-1252"
    };
    Code::InvalidArgument.because(format!("{path} {cause}. If it is text, save it as UTF-8."))
}

/// The media type of an image, from its first bytes.
pub(crate) fn image_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

//! What a file's bytes are: text in an encoding that it declares, or binary.

use std::{
    fs::File,
    io::{ErrorKind, Read, Seek},
};

use encoding_rs::{Encoding, UTF_8};
use longarm_protocol::{Code, Error, Result, refuse};

use crate::folder::{Place, explain};

pub(crate) const MEGABYTE: u64 = 1 << 20;

/// As much of a file as tells what it is.
pub(crate) const BUFFER: usize = 64 * 1024;

/// The whole of the file at `place`, which may be no more than `limit` bytes.
pub(crate) fn read_at(path: &str, place: &Place, limit: u64) -> Result<Vec<u8>> {
    let (file, metadata) = place.open()?;
    if metadata.is_dir() {
        return Err(place.explain(&ErrorKind::IsADirectory.into()));
    }
    read_whole(path, &file, metadata.len(), limit)
}

/// The whole of a file of `size` bytes, which may be no more than `limit`.
pub(crate) fn read_whole(path: &str, mut file: &File, size: u64, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve_exact(size as usize + 1);
        let read = file.rewind().and_then(|()| file.take(limit + 1).read_to_end(&mut bytes));
        read.map_err(|error| explain(path.as_ref(), &error))?;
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

/// Whether a file with this start was never meant as text. One that was gets [`not_text`], which names the mend.
pub(crate) fn is_binary(path: &str, start: &[u8]) -> bool {
    let is_control = |byte: &u8| matches!(byte, 0..=8 | 0x0e..=0x19);
    let is_unreadable = || str::from_utf8(start).is_err_and(|error| error.error_len().is_some());
    encoding_of(start).1 == 0
        && (memchr::memchr(0, start).is_some() || is_unreadable() && start.iter().any(is_control))
        && !type_by_name(path).starts_with("text/")
}

pub(crate) fn type_by_name(path: &str) -> &'static str {
    mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream")
}

//! Whether an image lacks its end. Decoders paint what is missing of a JPEG grey, and say nothing.

use memchr::memchr;

/// Follows only the lengths of the file's parts, so it needs no child process.
pub(crate) fn is_cut_short(mime_type: &str, bytes: &[u8]) -> bool {
    let end = match mime_type {
        "image/jpeg" => end_of_jpeg(bytes),
        // With no size to read, there is no telling that it ever was an image.
        _ if imagesize::blob_size(bytes).is_err() => return false,
        "image/png" => end_of_png(bytes),
        "image/gif" => end_of_gif(bytes),
        _ => bytes_at(bytes, 4).map(|length| (u32::from_le_bytes(length) as usize).saturating_add(8)),
    };
    end.is_none_or(|end| end > bytes.len())
}

/// Segments are skipped whole, because one may hold a thumbnail with an end of its own.
fn end_of_jpeg(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr(0xff, bytes.get(at..)?)? + 1;
        match bytes.get(at)? {
            0xd9 => return Some(at + 1),
            // Picture data, padding, and markers that have no length.
            0x00..=0xbf | 0xd0..=0xd8 | 0xff => {}
            _ => at += 1 + usize::from(u16::from_be_bytes(bytes_at(bytes, at + 1)?)),
        }
    }
}

fn end_of_png(bytes: &[u8]) -> Option<usize> {
    let mut at = 8;
    loop {
        let (length, kind) = (u32::from_be_bytes(bytes_at(bytes, at)?), bytes_at(bytes, at + 4)?);
        at = (at + 12).checked_add(length as usize)?;
        if &kind == b"IEND" {
            return Some(at);
        }
    }
}

fn end_of_gif(bytes: &[u8]) -> Option<usize> {
    let palette = |flags: &u8| if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) };
    let mut at = 13 + palette(bytes.get(10)?);
    loop {
        at += match bytes.get(at) {
            Some(b'!') => 2,
            Some(b',') => 11 + palette(bytes.get(at + 9)?),
            // Some writers leave out the closing byte.
            _ => return Some(at),
        };
        while let length @ 1.. = *bytes.get(at)? {
            at += 1 + usize::from(length);
        }
        at += 1;
    }
}

fn bytes_at<const COUNT: usize>(bytes: &[u8], at: usize) -> Option<[u8; COUNT]> {
    bytes.get(at..)?.first_chunk().copied()
}

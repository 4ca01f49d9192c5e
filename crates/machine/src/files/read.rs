//! One page of whatever a path names: text, a folder or an image.

use std::io::{BufRead, BufReader, Read, Seek};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytes;
use longarm_protocol::{Code, Result};

use super::{
    Lines, Listing,
    content::{self, MEGABYTE},
    lines, listing,
};
use crate::folder::Folder;

/// What hosts take as an image in a tool's result.
const LARGEST_IMAGE: u64 = 4 * MEGABYTE;
const BUFFER: usize = 64 * 1024;

#[derive(Debug)]
pub enum Reading {
    Text(Lines),
    Folder(Listing),
    Image(Image),
}

#[derive(Debug)]
pub struct Image {
    pub mime_type: &'static str,
    pub bytes: Vec<u8>,
}

/// The lines of a file, or the entries of a folder, that are wanted.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// Counted from 1.
    pub(super) first: u64,
    /// How much of the first line an earlier page gave, in bytes of UTF-8.
    pub(super) given: u64,
    pub(super) count: u64,
}

impl Range {
    pub const ALL: Self = Self { first: 1, given: 0, count: u64::MAX };

    /// A cursor takes the place of `first`.
    pub fn new(first: Option<u64>, count: Option<u64>, cursor: Option<&str>) -> Result<Self> {
        let parse = |cursor: &str| {
            let (line, given) = cursor.split_once(':')?;
            Some((line.parse().ok()?, given.parse().ok()?))
        };
        let (first, given) = cursor.map_or(Some((first.unwrap_or(1), 0)), parse).ok_or_else(|| {
            Code::InvalidArgument
                .because("That cursor is not from file_read. Leave it out, or use start_line.")
        })?;
        Ok(Self { first: first.max(1), given, count: count.filter(|&count| count > 0).unwrap_or(u64::MAX) })
    }

    pub(super) fn cursor(line: u64, given: u64) -> String {
        format!("{line}:{given}")
    }
}

pub fn read(folder: &Folder, path: &str, range: Range) -> Result<Reading> {
    let place = folder.locate(path.as_ref())?;
    let (mut file, metadata) = place.open()?;
    let failed = |error| place.explain(&error);
    if metadata.is_dir() {
        return listing::list(&place.open_folder()?, &place.real, range).map(Reading::Folder).map_err(failed);
    }

    // Knowing the size saves the read that would only find the end.
    let size = metadata.len();
    let mut reader = BufReader::with_capacity(size.min(BUFFER as u64) as usize, (&file).take(size));
    let start = reader.fill_buf().map_err(failed)?;
    if let Some(mime_type) = content::image_type(start) {
        file.rewind().map_err(failed)?;
        let bytes = content::read_whole(path, &file, size, LARGEST_IMAGE)?;
        return Ok(Reading::Image(Image { mime_type, bytes }));
    }

    let (encoding, bom) = content::encoding_of(start);
    let page = if encoding == UTF_8 {
        reader.consume(bom);
        lines::page(path, reader, range)
    } else {
        lines::page(path, BufReader::with_capacity(BUFFER, DecodeReaderBytes::new(reader)), range)
    };
    Ok(Reading::Text(Lines { size, encoding: (bom > 0).then(|| encoding.name().into()), ..page? }))
}

//! One page of whatever a path names: text, a folder or an image.

use std::io::{BufRead, BufReader, Read, Seek};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytes;
use longarm_protocol::{Code, Result, budget};

use super::{
    Lines, Listing,
    content::{self, MEGABYTE},
    lines, listing, version,
};
use crate::folder::{Folder, explain};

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
    pub version: String,
}

/// The lines of a file, or the entries of a folder, that are wanted.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// Counted from 1.
    pub(super) first: u64,
    /// How much of the first line an earlier page gave, in bytes of UTF-8.
    pub(super) given: u64,
    pub(super) count: u64,
    /// What they may weigh.
    pub(super) room: usize,
}

impl Range {
    pub const ALL: Self = Self { first: 1, given: 0, count: u64::MAX, room: budget::PAGE };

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
        let count = count.filter(|&count| count > 0).unwrap_or(u64::MAX);
        Ok(Self { first: first.max(1), given, count, ..Self::ALL })
    }

    /// What remains of this range at a page's cursor, if anything does.
    pub(super) fn rest_from(self, cursor: &str) -> Option<Self> {
        let rest = Self::new(None, None, Some(cursor)).ok()?;
        let count = self.first.saturating_add(self.count).saturating_sub(rest.first);
        (count > 0).then_some(Self { count, ..rest })
    }

    pub(super) fn cursor(line: u64, given: u64) -> String {
        format!("{line}:{given}")
    }
}

pub fn read(folder: &Folder, path: &str, range: Range) -> Result<Reading> {
    let place = folder.find(path.as_ref())?;
    let (mut file, metadata) = place.open()?;
    let failed = |error| place.explain(&error);
    if metadata.is_dir() {
        return listing::list(&place.open_folder()?, range).map(Reading::Folder).map_err(failed);
    }

    // Knowing the size saves the read that would only find the end.
    let size = metadata.len();
    if size <= version::LARGEST_HASHED {
        // The version is that of the very bytes that are shown.
        let bytes = content::read_start(path, &file, size)?;
        let version = version::of_bytes(&bytes);
        return match content::image_type(&bytes) {
            Some(mime_type) => Ok(Reading::Image(Image { mime_type, bytes, version })),
            None => {
                let (start, rest) = bytes.split_at(bytes.len().min(BUFFER));
                text(path, start.chain(rest), range, size, version)
            }
        };
    }
    let version = version::of_metadata(&metadata);
    let mut reader = BufReader::with_capacity(BUFFER, (&file).take(size));
    let Some(mime_type) = content::image_type(reader.fill_buf().map_err(failed)?) else {
        return text(path, reader, range, size, version);
    };
    file.rewind().map_err(failed)?;
    let bytes = content::read_whole(path, &file, size, LARGEST_IMAGE)?;
    Ok(Reading::Image(Image { mime_type, bytes, version }))
}

fn text(path: &str, mut reader: impl BufRead, range: Range, size: u64, version: String) -> Result<Reading> {
    let start = reader.fill_buf().map_err(|error| explain(path.as_ref(), &error))?;
    let (encoding, bom) = content::encoding_of(start);
    let page = if encoding == UTF_8 {
        reader.consume(bom);
        lines::page(path, reader, range)
    } else {
        lines::page(path, BufReader::with_capacity(BUFFER, DecodeReaderBytes::new(reader)), range)
    };
    let encoding = (bom > 0).then(|| encoding.name().into());
    Ok(Reading::Text(Lines { size, encoding, version: Some(version), ..page? }))
}

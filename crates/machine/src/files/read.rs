//! One page of whatever a path names: text, a document, a folder or an image.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytes;
use longarm_documents::{Kind, LARGEST_FILE, Picture, fit, kind_of, office_text};
use longarm_protocol::{
    Code, Error, Result, budget,
    tools::{OtherFile, PdfText},
};

use super::{
    Lines, Listing,
    content::{self, BUFFER},
    lines, listing, pdf, version,
};
use crate::folder::{Folder, explain};

#[derive(Debug)]
pub enum Reading {
    Text(Lines),
    Pdf { text: PdfText, scans: Vec<Picture> },
    Folder(Listing),
    Image { picture: Picture, size: u64, version: String },
    Other(OtherFile),
}

/// The lines of a file, the pages of a PDF or the entries of a folder that are wanted.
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
    let (file, metadata) = place.open()?;
    let failed = |error| place.explain(&error);
    if metadata.is_dir() {
        return listing::list(&place.open_folder()?, range).map(Reading::Folder).map_err(failed);
    }

    // Knowing the size saves the read that would only find the end.
    let size = metadata.len();
    let is_hashed = size <= version::LARGEST_HASHED;
    let start = content::read_start(path, &file, if is_hashed { size } else { BUFFER as u64 })?;
    // The version is that of the very bytes that are shown.
    let version = if is_hashed { version::of_bytes(&start) } else { version::of_metadata(&metadata) };
    let source = Opened { path, file: &file, size, version: &version };
    let (head, rest) = start.split_at(start.len().min(BUFFER));
    let reading = match kind_of(path, head) {
        Some(Kind::Image) => source.image(if is_hashed { Some(start) } else { None }),
        Some(Kind::Pdf) => pdf::page(path, &file, &version, range).map(|(text, scans)| Reading::Pdf {
            text: PdfText { mime_type: "application/pdf".into(), size, version: version.clone(), ..text },
            scans,
        }),
        Some(Kind::Office) => source.office(range),
        None if content::is_binary(path, head) => return Ok(source.other(None)),
        None if is_hashed => source.lines(head.chain(rest), range).map(Reading::Text),
        None => source
            .lines(head.chain(BufReader::with_capacity(BUFFER, (&file).take(size - BUFFER as u64))), range)
            .map(Reading::Text),
    };
    Ok(reading.unwrap_or_else(|error| source.other(Some(error))))
}

struct Opened<'a> {
    path: &'a str,
    file: &'a File,
    size: u64,
    version: &'a str,
}

impl Opened<'_> {
    fn image(&self, bytes: Option<Vec<u8>>) -> Result<Reading> {
        let bytes =
            bytes.map_or_else(|| content::read_whole(self.path, self.file, self.size, LARGEST_FILE), Ok)?;
        Ok(Reading::Image { picture: fit(self.path, bytes)?, size: self.size, version: self.version.into() })
    }

    /// It can still be downloaded.
    fn other(&self, error: Option<Error>) -> Reading {
        let binary =
            "It has no text to show. The user can download it, and a host can attach its resource link.";
        Reading::Other(OtherFile {
            mime_type: content::type_by_name(self.path).into(),
            size: self.size,
            version: self.version.into(),
            binary: error.is_none().then(|| binary.into()),
            error,
        })
    }

    fn office(&self, range: Range) -> Result<Reading> {
        let lines = self.lines(office_text(self.path, self.file, self.version)?.as_bytes(), range)?;
        Ok(Reading::Text(Lines { mime_type: Some(content::type_by_name(self.path).into()), ..lines }))
    }

    fn lines(&self, mut reader: impl BufRead, range: Range) -> Result<Lines> {
        let Self { path, size, version, .. } = *self;
        let start = reader.fill_buf().map_err(|error| explain(path.as_ref(), &error))?;
        let (encoding, bom) = content::encoding_of(start);
        let page = if encoding == UTF_8 {
            reader.consume(bom);
            lines::page(path, reader, range)
        } else {
            lines::page(path, BufReader::with_capacity(BUFFER, DecodeReaderBytes::new(reader)), range)
        };
        let encoding = (bom > 0).then(|| encoding.name().into());
        Ok(Lines { size, encoding, version: Some(version.into()), ..page? })
    }
}

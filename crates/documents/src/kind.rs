//! Telling documents and images from other files.

use std::path::Path;

use memchr::memmem;
use office_oxide::DocumentFormat;

pub(crate) const ZIP: &[u8] = b"PK\x03\x04";
/// The container of the older Office formats, and of encrypted files in the newer ones.
pub(crate) const OLE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
/// How far into a PDF viewers look for its header.
const PDF_HEADER_WITHIN: usize = 1024;
/// Extensions that say nothing of what a file holds.
const VAGUE: [&str; 8] = ["bak", "bin", "crdownload", "dat", "download", "file", "part", "tmp"];
/// Where a ZIP file has the name of its first entry, and how that starts in an Office package.
const FIRST_NAME_AT: usize = 30;
const PACKAGE_PARTS: [&str; 8] =
    ["[Content_Types].xml", "[trash]/", "_rels/", "customXml/", "docProps/", "ppt/", "word/", "xl/"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pdf,
    Office,
    Image,
}

/// From a file's first bytes, and from its name where they cannot tell.
pub fn kind_of(name: &str, start: &[u8]) -> Option<Kind> {
    if image_type(start).is_some() {
        Some(Kind::Image)
    } else if start.starts_with(ZIP) || start.starts_with(OLE) {
        may_be_office(name.as_ref(), start).then_some(Kind::Office)
    } else {
        is_pdf(name, start).then_some(Kind::Pdf)
    }
}

pub(crate) fn image_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// A container's list of contents is often at its end, so only the reader can be sure. Installers, mail and
/// drawings use the same containers, and their names keep them out.
fn may_be_office(name: &Path, start: &[u8]) -> bool {
    let extension = name.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    // What follows the dot in "Report v1.2" or "Dr. Lee" is no extension.
    let says_nothing = VAGUE.contains(&&*extension)
        || extension.contains(' ')
        || !extension.contains(|character: char| character.is_ascii_alphabetic());
    let first_name = start.get(FIRST_NAME_AT..).unwrap_or_default();
    let is_package = || PACKAGE_PARTS.iter().any(|part| first_name.starts_with(part.as_bytes()));
    DocumentFormat::from_path(name).is_some() || (says_nothing && (start.starts_with(OLE) || is_package()))
}

fn is_pdf(name: &str, start: &[u8]) -> bool {
    let start = &start[..start.len().min(PDF_HEADER_WITHIN)];
    if Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdf")) {
        return memmem::find(start, b"%PDF-").is_some();
    }
    // A comment or an object follows a real header, and prose does not.
    matches!(start.strip_prefix(b"%PDF-"), Some([b'1' | b'2', b'.', b'0'..=b'9', rest @ ..])
        if matches!(rest.trim_ascii_start(), [b'%' | b'0'..=b'9', ..]))
}

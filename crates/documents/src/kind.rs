//! Telling documents and images from other files.

use std::path::Path;

use memchr::memmem;
use office_oxide::DocumentFormat;

pub(crate) const ZIP: &[u8] = b"PK\x03\x04";
/// The container of the older Office formats, and of encrypted files in the newer ones.
pub(crate) const OLE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
/// How far into a PDF viewers look for its header.
const PDF_HEADER_WITHIN: usize = 1024;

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
        DocumentFormat::from_path(name.as_ref()).map(|_| Kind::Office)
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

fn is_pdf(name: &str, start: &[u8]) -> bool {
    let start = &start[..start.len().min(PDF_HEADER_WITHIN)];
    if Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdf")) {
        return memmem::find(start, b"%PDF-").is_some();
    }
    // A comment or an object follows a real header, and prose does not.
    matches!(start.strip_prefix(b"%PDF-"), Some([b'1' | b'2', b'.', b'0'..=b'9', rest @ ..])
        if matches!(rest.trim_ascii_start(), [b'%' | b'0'..=b'9', ..]))
}

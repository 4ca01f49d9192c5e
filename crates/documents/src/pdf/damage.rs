//! Damage that the parser passes over in silence, as a viewer would.

use std::io;

use flate2::bufread::ZlibDecoder;
use hayro::hayro_syntax::{
    Filter, Pdf,
    object::{
        Dict, Object, Stream,
        dict::keys::{CONTENTS, COUNT, PAGES},
    },
    page::Page,
};
use memchr::memmem;

/// In a whole file, no object follows the last trailer.
pub(super) fn is_cut_short(file: &[u8]) -> bool {
    memmem::rfind(file, b"startxref")
        .is_none_or(|trailer| memmem::find(&file[trailer..], b" 0 obj").is_some())
}

pub(super) fn declared_pages(pdf: &Pdf) -> Option<u64> {
    let root: Dict = pdf.xref().get(pdf.xref().root_id())?;
    root.get::<Dict>(PAGES)?.get::<u32>(COUNT).map(u64::from)
}

pub(super) fn has_broken_content(page: &Page) -> bool {
    match page.raw().get::<Object>(CONTENTS) {
        Some(Object::Stream(stream)) => is_broken(&stream),
        Some(Object::Array(parts)) => {
            parts.filter_iter::<Stream>().filter(|part| !is_broken(part)).count() < parts.raw_iter().count()
        }
        _ => page.raw().get_ref(CONTENTS).is_some(),
    }
}

fn is_broken(stream: &Stream) -> bool {
    let raw = stream.raw_data();
    if stream.filters()[..] == [Filter::FlateDecode] && !raw.is_empty() {
        // The parser keeps what comes before an error, and ignores the checksum.
        io::copy(&mut ZlibDecoder::new(&*raw), &mut io::sink()).is_err()
    } else {
        stream.decoded().is_err()
    }
}

//! The titles and bodies that a .ppt file keeps in its outline, apart from its slides.
//!
//! A slide names each by its place among the outline's text headers. The library counts only the headers that
//! have text, so after an empty placeholder it finds the wrong text or none. It gets a copy without such headers.

use std::io::{self, Cursor, Write};

use cfb::CompoundFile;
use office_oxide::cfb::CfbReader;

pub(super) const DECK: &str = "PowerPoint Document";
/// The folder in which a file for PowerPoint 95 can hold the same deck for later versions.
pub(super) const DECK_FOR_97: &str = "PP97_DUALSTORAGE";

const DOCUMENT: u16 = 1000;
const SLIDE_ENTRY: u16 = 1011;
const TEXT_HEADER: u16 = 3999;
const WIDE_TEXT: u16 = 4000;
const NARROW_TEXT: u16 = 4008;
const OUTLINE: u16 = 4080;
const HEAD: usize = 8;

/// Nothing, if the file will do as it is.
pub(super) fn mended(file: &[u8]) -> Option<Vec<u8>> {
    let mut streams = CfbReader::new(Cursor::new(file)).ok()?;
    let folder = if streams.has_root_entry(DECK_FOR_97) { format!("{DECK_FOR_97}/") } else { String::new() };
    let mut open = |name| streams.open_stream_by_path(&format!("{folder}{name}")).ok();
    let mut deck = open(DECK)?;
    if !fill_empty_texts(&mut deck) {
        return None;
    }
    // The first says which save is the latest, and the second decides which pictures are described.
    let others = ["Current User", "Pictures"].into_iter().filter_map(|name| Some((name, open(name)?)));
    let parts: Vec<_> = others.chain([(DECK, deck)]).collect();
    // A copy would hide from the library that the file is cut short.
    let is_whole = !streams.truncated_streams().iter().any(|name| name == DECK);
    is_whole.then(|| compound_file(parts).ok())?
}

/// Turns each header without text into a text of spaces. No length changes, so the deck's offsets stay true.
fn fill_empty_texts(deck: &mut [u8]) -> bool {
    let mut has_changed = false;
    // Every quick save adds a document.
    for outline in bodies(deck, DOCUMENT).flat_map(|document| bodies(document, OUTLINE)) {
        let is_of_texts =
            |(kind, _): &(u16, _)| matches!(*kind, SLIDE_ENTRY | TEXT_HEADER | WIDE_TEXT | NARROW_TEXT);
        let mut records = records(outline).filter(is_of_texts).peekable();
        while let Some((kind, record)) = records.next() {
            if kind == TEXT_HEADER && !matches!(records.peek(), Some((WIDE_TEXT | NARROW_TEXT, _))) {
                record[2..4].copy_from_slice(&NARROW_TEXT.to_le_bytes());
                record[HEAD..].fill(b' ');
                has_changed = true;
            }
        }
    }
    has_changed
}

fn bodies(bytes: &mut [u8], wanted: u16) -> impl Iterator<Item = &mut [u8]> {
    records(bytes).filter(move |(kind, _)| *kind == wanted).map(|(_, record)| &mut record[HEAD..])
}

/// Each with its kind, and with its head.
fn records(mut bytes: &mut [u8]) -> impl Iterator<Item = (u16, &mut [u8])> {
    std::iter::from_fn(move || {
        let [_, _, low, high, length @ ..] = *bytes.first_chunk::<HEAD>()?;
        let end = HEAD.saturating_add(u32::from_le_bytes(length) as usize).min(bytes.len());
        Some((u16::from_le_bytes([low, high]), bytes.split_off_mut(..end)?))
    })
}

fn compound_file(streams: Vec<(&str, Vec<u8>)>) -> io::Result<Vec<u8>> {
    let mut file = CompoundFile::create(Cursor::new(Vec::new()))?;
    for (name, content) in streams {
        file.create_stream(name)?.write_all(&content)?;
    }
    Ok(file.into_inner().into_inner())
}

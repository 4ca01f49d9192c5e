//! Replaces one exact passage of a file, and keeps every other byte.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use longarm_protocol::{Result, refuse};
use memchr::{memchr_iter, memmem};

use super::{
    Outcome, Permit, Target, Written,
    content::{self, MEGABYTE},
    write::{Draft, Turn, check_size},
};
use crate::folder::Folder;

const LARGEST_FILE: u64 = 32 * MEGABYTE;
const ATTEMPTS: usize = 3;

pub fn edit(folder: &Folder, path: &str, old_text: &str, new_text: &str, permit: Permit) -> Result<Outcome> {
    check_size("new_text", new_text)?;
    if old_text.is_empty() {
        refuse!(InvalidArgument, "old_text is empty. Quote the passage to replace, or use file_write.");
    }
    let place = folder.locate(path.as_ref())?;
    let failed = |error| place.explain(&error);
    let _turn = Turn::take(&place);
    for _ in 0..ATTEMPTS {
        let before = content::read_at(path, &place, LARGEST_FILE)?;
        let mut text = content::decode(path, &before)?;
        let passage = find_once(path, &text, old_text)?;
        // Asked only now, so that nobody approves an edit that cannot be made.
        if !permit(&Target { folder, place: &place })? {
            return Ok(Outcome::Withheld(place.real.clone()));
        }
        let line = line_at(&text, passage.start);
        text.replace_range(passage.clone(), &with_line_ends_of(&text, &passage, new_text));
        let (encoding, bom) = content::encoding_of(&before);
        let after = encode(&before[..bom], encoding, &text);

        let draft = Draft::new(&place, &after).map_err(failed)?;
        // Other programs do not wait their turn, and the draft took a while to reach the disk.
        if content::read_at(path, &place, LARGEST_FILE)? == before {
            draft.put_in_place().map_err(failed)?;
            return Ok(Outcome::Written(Written { bytes: after.len(), created: false, line: Some(line) }));
        }
    }
    refuse!(
        Conflict,
        "Another program keeps changing {path}, so it was not edited. Try again when that ends."
    )
}

/// Where `wanted` is in `text`, counting LF and CRLF as the same.
fn find_once(path: &str, text: &str, wanted: &str) -> Result<Range<usize>> {
    let (plain, wanted) = (text.replace("\r\n", "\n"), wanted.replace("\r\n", "\n"));
    let finder = memmem::Finder::new(&wanted);
    let Some(start) = finder.find(plain.as_bytes()) else {
        refuse!(
            InvalidArgument,
            "old_text was not found in {path}. Read the file, and quote it exactly, with its indentation."
        );
    };
    if let Some(further) = finder.find(&plain.as_bytes()[start + 1..]) {
        refuse!(
            InvalidArgument,
            "old_text matches more than once in {path}, first at lines {} and {}. Quote more of the lines around it.",
            line_at(&plain, start),
            line_at(&plain, start + 1 + further)
        );
    }
    let with_returns = |offset: usize| {
        let pairs = memmem::find_iter(text.as_bytes(), "\r\n").enumerate();
        offset + pairs.take_while(|(earlier, at)| at - earlier < offset).count()
    };
    Ok(with_returns(start)..with_returns(start + wanted.len()))
}

fn line_at(text: &str, offset: usize) -> usize {
    memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1
}

/// `new_text`, its lines ending as those that it replaces do, or else as the line that it goes into.
fn with_line_ends_of(text: &str, passage: &Range<usize>, new_text: &str) -> String {
    let end_at = |newline: usize| if text[..newline].ends_with('\r') { "\r\n" } else { "\n" };
    let mut replaced = text[passage.clone()].match_indices('\n').map(|(at, _)| end_at(passage.start + at));
    let nearest = text[passage.start..].find('\n').map(|at| passage.start + at).or_else(|| text.rfind('\n'));
    let Some(mut end) = nearest.map(end_at) else { return new_text.to_owned() };
    let mut result = String::with_capacity(new_text.len());
    for line in new_text.split_inclusive('\n') {
        match line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')) {
            Some(line) => {
                end = replaced.next().unwrap_or(end);
                result.extend([line, end]);
            }
            None => result.push_str(line),
        }
    }
    result
}

/// `encoding_rs` reads UTF-16 but does not write it.
fn encode(bom: &[u8], encoding: &Encoding, text: &str) -> Vec<u8> {
    let mut bytes = bom.to_vec();
    if encoding == UTF_16LE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend(text.as_bytes());
    }
    bytes
}

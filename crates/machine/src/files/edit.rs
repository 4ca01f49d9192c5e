//! Replaces exact passages of a file, and keeps every other byte.

use std::{cell::Cell, fs::File};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use longarm_protocol::{Code, Result, refuse};

use super::{
    Outcome, Permit, Written,
    content::{self, MEGABYTE},
    passages,
    replace::{ATTEMPTS, Basis, Turn, keeps_changing, replace_at},
    write::check_size,
};
use crate::folder::Folder;

pub(super) const LARGEST_FILE: u64 = 32 * MEGABYTE;

#[derive(Clone, Copy, Debug)]
pub struct Edit<'a> {
    pub old_text: &'a str,
    pub new_text: &'a str,
    /// Otherwise `old_text` must occur once.
    pub replace_all: bool,
}

impl<'a> Edit<'a> {
    pub fn once(old_text: &'a str, new_text: &'a str) -> Self {
        Self { old_text, new_text, replace_all: false }
    }
}

pub fn edit(folder: &Folder, path: &str, edit: Edit, permit: Permit) -> Result<Outcome> {
    check_size("new_text", edit.new_text)?;
    if edit.old_text.is_empty() {
        refuse!(InvalidArgument, "old_text is empty. Quote the passage to replace, or use file_write.");
    }
    let mut place = folder.find(path.as_ref())?;
    let _turn = Turn::take(&place);
    for _ in 0..ATTEMPTS {
        let before = content::read_at(path, &place, LARGEST_FILE)?;
        let edited = passages::replace(path, &content::decode(path, &before)?, edit)?;
        let (encoding, bom) = content::encoding_of(&before);
        let after = encode(&before[..bom], encoding, &edited.text);

        // Other programs do not wait their turn.
        let is_stale = Cell::new(false);
        let check = |old: Option<&File>| {
            let now = old.map(|old| content::read_start(path, old, before.len() as u64 + 1)).transpose()?;
            is_stale.set(now.as_ref() != Some(&before));
            if is_stale.get() { Err(Code::Conflict.because(format!("{path} has changed."))) } else { Ok(()) }
        };
        match replace_at(&mut place, &mut after.as_slice(), Basis::OldContent, permit, &check) {
            Err(_) if is_stale.get() => {}
            Ok(Outcome::Written(written)) => {
                let (line, replaced) = (Some(edited.first_line), edit.replace_all.then_some(edited.count));
                return Ok(Outcome::Written(Written { line, replaced, ..written }));
            }
            other => return other,
        }
    }
    Err(keeps_changing(&place))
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

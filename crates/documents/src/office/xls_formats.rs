//! The number formats of an .xls file, which the library keeps to itself.

use std::{collections::HashMap, io::Cursor};

use office_oxide::cfb::CfbReader;

use super::numbers::Format;

const BEGIN: u16 = 0x809;
const END: u16 = 0x0a;
const FORMAT: u16 = 0x41e;
const STYLE: u16 = 0xe0;
const EXCEL_97: u16 = 0x600;

/// One for each style, in their order.
pub(super) fn of(file: &[u8]) -> Vec<Format> {
    let stream = CfbReader::new(Cursor::new(file))
        .and_then(|mut streams| streams.open_stream("Workbook").or_else(|_| streams.open_stream("Book")))
        .unwrap_or_default();
    let (mut codes, mut ids, mut has_unicode) = (HashMap::new(), Vec::new(), true);
    let mut rest = &stream[..];
    while let Some((kind, body)) = next_record(&mut rest) {
        match kind {
            BEGIN => has_unicode = word(body, 0) == Some(EXCEL_97),
            FORMAT => codes.extend(word(body, 0).zip(code(body, has_unicode))),
            STYLE => ids.push(word(body, 2).unwrap_or(0)),
            END => break,
            _ => {}
        }
    }
    ids.into_iter().map(|id| Format::new(id.into(), codes.get(&id).map(String::as_str))).collect()
}

fn next_record<'a>(rest: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let (kind, length) = (word(rest, 0)?, word(rest, 2)?);
    Some((kind, &rest.split_off(..4 + usize::from(length))?[4..]))
}

fn code(body: &[u8], has_unicode: bool) -> Option<String> {
    let latin = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    if !has_unicode {
        // Excel 95 writes in the computer's code page, which is taken to be Western.
        return Some(latin(body.get(3..)?.get(..usize::from(body[2]))?).replace('\u{80}', "€"));
    }
    let (length, is_wide) = (usize::from(word(body, 2)?), body.get(4)? & 1 == 1);
    if is_wide {
        let units: Option<Vec<u16>> = (0..length).map(|place| word(body, 5 + 2 * place)).collect();
        Some(String::from_utf16_lossy(&units?))
    } else {
        body.get(5..5 + length).map(latin)
    }
}

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

//! The strings that a PDF keeps outside its pages' content.

use hayro::hayro_syntax::object::{self, Dict};

/// Where PDFDocEncoding differs from Latin-1, from 0x80 on.
const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub(super) fn text_at(dict: &Dict, key: &[u8]) -> Option<String> {
    dict.get::<object::String>(key).map(|string| decode(string.as_bytes()))
}

pub(super) fn decode(bytes: &[u8]) -> String {
    match bytes {
        [0xfe, 0xff, rest @ ..] => {
            let units: Vec<u16> = rest.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
            String::from_utf16_lossy(&units)
        }
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8_lossy(rest).into(),
        _ => bytes
            .iter()
            .map(|&byte| {
                let special = byte.checked_sub(0x80).and_then(|place| FROM_0X80.chars().nth(place.into()));
                special.unwrap_or(byte.into())
            })
            .collect(),
    }
}

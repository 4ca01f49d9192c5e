//! TeX's bitmap fonts name no characters, but keep them in known places.

use std::ops::RangeInclusive;

use super::marks::Glyph;

/// Other fonts without names number their glyphs as they come, which reads as far fewer letters than this.
const SHARE_OF_LETTERS: f64 = 0.8;
const LETTERS_OF_PROSE: usize = 3;

/// Codes from 11 in TeX's first encoding, OT1, and from 13 in its later one, T1.
const OT1_FROM_11: &str = "ﬀﬁﬂﬃﬄıȷ`´ˇ˘¯˚¸ßæœøÆŒØ";
const T1_FROM_13: &str = "‚‹›“”„«»–—\u{200c}₀ıȷﬀﬁﬂﬃﬄ";
/// At 136 is the bullet of LaTeX's symbol font, which is far commoner than T1's Ĺ.
const T1_FROM_128: &str = "ĂĄĆČĎĚĘĞ•ĽŁŃŇŊŐŔŘŚŠŞŤŢŰŮŸŹŽŻĲİđ§ăąćčďěęğĺľłńňŋőŕřśšşťţűůÿźžżĳ¡¿£";
/// Ligatures tell the two apart. The last of OT1's is left out, because the bullet of maths fonts is there too.
const OT1_LIGATURES: RangeInclusive<u8> = 11..=14;
const T1_LIGATURES: RangeInclusive<u8> = 27..=31;

/// Names a page's unnamed Type 3 glyphs, if together they read as text.
pub(super) fn name(glyphs: &mut [Glyph]) {
    let codes: Vec<u8> = glyphs.iter().filter_map(|glyph| glyph.unnamed_code).collect();
    let count = |is_wanted: &dyn Fn(&u8) -> bool| codes.iter().filter(|code| is_wanted(code)).count();
    let letters = count(&|code| code.is_ascii_alphanumeric() || b".,".contains(code));
    if (letters as f64) < SHARE_OF_LETTERS * codes.len() as f64 {
        return;
    }
    let is_ot1 = count(&|code| OT1_LIGATURES.contains(code)) > count(&|code| T1_LIGATURES.contains(code));
    for glyph in glyphs {
        let character = glyph.unnamed_code.and_then(|code| match code {
            // The maths font has Greek letters where OT1 has ligatures and accents.
            ..b' ' if is_ot1 && !glyph.is_in_prose => None,
            _ if is_ot1 => in_ot1(code),
            _ => in_t1(code),
        });
        if let Some(character) = character {
            (glyph.text, glyph.is_unknown) = (character.into(), false);
        }
    }
}

pub(super) fn is_prose(codes: impl Iterator<Item = u32>) -> bool {
    let is_letter = |&code: &u32| u8::try_from(code).is_ok_and(|code| code.is_ascii_alphabetic());
    codes.filter(is_letter).nth(LETTERS_OF_PROSE - 1).is_some()
}

pub(super) fn in_ascii(code: u8) -> Option<char> {
    matches!(code, b' '..=b'~').then_some(code.into())
}

fn in_ot1(code: u8) -> Option<char> {
    match code {
        11..=31 => OT1_FROM_11.chars().nth(usize::from(code - 11)),
        127 => Some('¨'),
        128.. => in_t1(code),
        _ => in_ascii(code),
    }
}

fn in_t1(code: u8) -> Option<char> {
    match code {
        13..=31 => T1_FROM_13.chars().nth(usize::from(code - 13)),
        127 => Some('-'),
        128..=191 => T1_FROM_128.chars().nth(usize::from(code - 128)),
        215 => Some('Œ'),
        247 => Some('œ'),
        255 => Some('ß'),
        192.. => Some(code.into()),
        _ => in_ascii(code),
    }
}

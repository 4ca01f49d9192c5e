//! Text as a person sees it. Two names with the same appearance are easily typed for each other.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// `text` composed, without invisible characters, and with plain spaces, quotes, hyphens and ligatures.
/// Letters of other scripts, and other cases, stay apart: people keep distinct files under such names.
pub(crate) fn appearance(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => {}
            '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => {}
            '\u{2018}' | '\u{2019}' | '\u{2bc}' | '\u{2032}' => plain.push('\''),
            '\u{201c}' | '\u{201d}' | '\u{2033}' => plain.push('"'),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => plain.push('-'),
            // The micro sign, the ellipsis, ligatures, and full-width and half-width forms.
            '\u{b5}' | '\u{2026}' | '\u{fb00}'..='\u{fb06}' | '\u{ff01}'..='\u{ffee}' => {
                plain.extend(std::iter::once(character).nfkc());
            }
            space if space.is_whitespace() && !space.is_ascii() => plain.push(' '),
            other => plain.push(other),
        }
    }
    plain.nfc().collect::<String>().into()
}

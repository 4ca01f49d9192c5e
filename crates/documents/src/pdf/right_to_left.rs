//! Arabic and Hebrew, which a page holds in the order seen and not in the order read.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

const OPENING: [&str; 3] = ["(", "[", "{"];
const CLOSING: [&str; 3] = [")", "]", "}"];

/// `pieces` are a line's glyphs and spaces from left to right, none empty. A ligature's own letters are in order.
pub(super) fn in_reading_order(pieces: &[&str]) -> String {
    let leads: String = pieces.iter().filter_map(|piece| piece.chars().next()).collect();
    let count =
        |classes: &[BidiClass]| leads.chars().filter(|&lead| classes.contains(&bidi_class(lead))).count();
    let leftward = if leads.is_ascii() { 0 } else { count(&[BidiClass::R, BidiClass::AL]) };
    if leftward == 0 {
        return pieces.concat();
    }
    // For all but deep nesting, the reordering that lays a line out also undoes itself.
    let base = if leftward >= count(&[BidiClass::L]) { Level::rtl() } else { Level::ltr() };
    let levels = ParagraphBidiInfo::new(&leads, Some(base)).reordered_levels_per_char(0..leads.len());
    let order = ParagraphBidiInfo::reorder_visual(&levels);

    // Some programs record a bracket by its meaning, and others by its mirrored shape.
    let mut brackets = order.iter().filter(|&&at| levels[at].is_rtl() && mirrored(pieces[at]).is_some());
    let by_shape = brackets.next().is_some_and(|&at| CLOSING.contains(&pieces[at]));
    order
        .iter()
        .map(|&at| mirrored(pieces[at]).filter(|_| by_shape && levels[at].is_rtl()).unwrap_or(pieces[at]))
        .collect()
}

fn mirrored(piece: &str) -> Option<&'static str> {
    let pairs = OPENING.into_iter().zip(CLOSING);
    pairs
        .flat_map(|(open, close)| [(open, close), (close, open)])
        .find(|pair| pair.0 == piece)
        .map(|pair| pair.1)
}

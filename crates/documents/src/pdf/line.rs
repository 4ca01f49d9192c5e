//! Glyphs on one baseline, as words. Distances in constants are shares of the font's size.

use hayro::kurbo::Point;
use unicode_normalization::UnicodeNormalization;

use super::{marks::Glyph, right_to_left};

/// Kerning stays below this, and the tightest justified space above it.
const SPACE: f64 = 0.12;
/// A gap this wide parts the cells of a table.
const TAB: f64 = 1.5;
/// How far superscripts and subscripts stray.
const OFF_BASELINE: f64 = 0.55;
/// Text is made bold or outlined by drawing it again this near.
const SAME_PLACE: f64 = 0.1;
/// What is level with a line belongs to it sooner than what is just above or below.
const ACROSS_WEIGHT: f64 = 8.0;

pub(super) struct Line {
    /// In the order drawn. Never empty.
    glyphs: Vec<Glyph>,
    /// How far along the line any glyph has started.
    furthest: f64,
}

impl Line {
    pub(super) fn new(glyph: Glyph) -> Self {
        Self { glyphs: vec![glyph], furthest: 0.0 }
    }

    pub(super) fn first(&self) -> &Glyph {
        &self.glyphs[0]
    }

    pub(super) fn distance_to(&self, point: Point) -> f64 {
        let distance = |glyph: &Glyph| {
            let way = point - glyph.at;
            glyph.along.dot(way).abs() + ACROSS_WEIGHT * glyph.along.cross(way).abs()
        };
        self.glyphs.iter().map(distance).fold(f64::INFINITY, f64::min)
    }

    pub(super) fn takes(&self, glyph: &Glyph) -> bool {
        let (first, last) = (self.first(), &self.glyphs[self.glyphs.len() - 1]);
        let is_level =
            |other: &Glyph, size| other.along.cross(glyph.at - other.at).abs() < OFF_BASELINE * size;
        first.along.dot(glyph.along) > 0.95
            && (is_level(last, last.size.max(glyph.size)) || is_level(first, glyph.size))
    }

    pub(super) fn push(&mut self, glyph: Glyph) {
        let (start, near) = (self.start(&glyph), SAME_PLACE * glyph.size);
        let is_twin = |other: &Glyph| other.text == glyph.text && other.at.distance(glyph.at) < near;
        if start < self.furthest + near && self.glyphs.iter().any(is_twin) {
            return;
        }
        self.furthest = self.furthest.max(start);
        self.glyphs.push(glyph);
        self.join_accent();
    }

    /// TeX draws é as two glyphs, one over the other.
    fn join_accent(&mut self) {
        let [.., before, after] = &self.glyphs[..] else { return };
        let joined = |accent: &Glyph, letter: &Glyph| {
            let mark = combining_form(&accent.text)?;
            let middle = self.start(accent) + accent.width / 2.0;
            (self.start(letter)..self.end(letter))
                .contains(&middle)
                .then(|| Glyph { text: format!("{}{mark}", letter.text.replace('ı', "i")), ..*letter })
        };
        if let Some(glyph) = joined(before, after).or_else(|| joined(after, before)) {
            self.glyphs.truncate(self.glyphs.len() - 2);
            self.glyphs.push(glyph);
        }
    }

    fn start(&self, glyph: &Glyph) -> f64 {
        (glyph.at - self.first().at).dot(self.first().along)
    }

    fn end(&self, glyph: &Glyph) -> f64 {
        self.start(glyph) + glyph.width
    }

    pub(super) fn text(&self) -> String {
        // Unbroken stretches are sorted, because sorting glyphs would shuffle words that overlap.
        let mut stretches: Vec<&[Glyph]> = self
            .glyphs
            .chunk_by(|before, after| {
                let reach =
                    self.start(before) - SAME_PLACE * after.size..self.end(before) + SPACE * after.size;
                reach.contains(&self.start(after)) || is_mark(before) || is_mark(after)
            })
            .collect();
        stretches.sort_by(|one, other| self.start(&one[0]).total_cmp(&self.start(&other[0])));

        let mut pieces: Vec<&str> = Vec::new();
        let (mut reached, mut size_before, mut saw_space) = (f64::NEG_INFINITY, 0.0, false);
        for glyph in stretches.into_iter().flatten() {
            if glyph.text.trim().is_empty() {
                saw_space |= !glyph.text.is_empty();
                continue;
            }
            let gap = (self.start(glyph) - reached) / glyph.size.max(size_before);
            if !pieces.is_empty() && (saw_space || gap > SPACE) {
                pieces.push(if gap > TAB { "\t" } else { " " });
            }
            pieces.push(&glyph.text);
            reached = reached.max(self.end(glyph));
            (size_before, saw_space) = (glyph.size, false);
        }
        plain_letters(&right_to_left::in_reading_order(&pieces))
    }
}

/// It sits over or under another glyph, and takes no room of its own.
fn is_mark(glyph: &Glyph) -> bool {
    glyph.width == 0.0
}

fn combining_form(accent: &str) -> Option<char> {
    Some(match accent {
        "`" => '\u{300}',
        "´" => '\u{301}',
        "ˆ" => '\u{302}',
        "˜" => '\u{303}',
        "¯" => '\u{304}',
        "˘" => '\u{306}',
        "˙" => '\u{307}',
        "¨" => '\u{308}',
        "˚" => '\u{30a}',
        "˝" => '\u{30b}',
        "ˇ" => '\u{30c}',
        "¸" => '\u{327}',
        "˛" => '\u{328}',
        _ => return None,
    })
}

/// Ligatures, Arabic letter shapes and Chinese radicals become the letters that a person would type. The rest of
/// NFKC would turn 10² into 102.
fn plain_letters(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => {
                plain.extend(character.nfkc());
            }
            _ => plain.push(character),
        }
    }
    plain.nfc().collect()
}

//! A page's glyphs as lines of text.
//!
//! Lines stay in the order drawn. Programs draw as the author wrote, so columns come one after the other and
//! tables row by row, which geometry alone cannot tell apart.

use super::{annotations::Annotation, line::Line, marks::Glyph};

/// Baselines further apart than this many font sizes belong to different paragraphs.
const PARAGRAPH: f64 = 1.7;

pub(super) fn text(glyphs: Vec<Glyph>, mut annotations: Vec<Annotation>) -> String {
    let mut lines: Vec<Line> = Vec::new();
    for glyph in glyphs {
        match lines.last_mut() {
            Some(line) if line.takes(&glyph) => line.push(glyph),
            _ if glyph.text.trim().is_empty() => {}
            _ => lines.push(Line::new(glyph)),
        }
    }

    let mut texts: Vec<String> = lines.iter().map(|line| line.text() + "\n").collect();
    // A field follows the nearest line, which is most likely its label.
    annotations.sort_by(|one, other| one.at.x.total_cmp(&other.at.x));
    for Annotation { at, text } in annotations {
        let distances = lines.iter().map(|line| line.distance_to(at)).enumerate();
        match distances.min_by(|one, other| one.1.total_cmp(&other.1)) {
            Some((nearest, _)) => texts[nearest] += &(text + "\n"),
            None => texts.push(text + "\n"),
        }
    }
    for (text, pair) in texts.iter_mut().zip(lines.windows(2)) {
        let (above, below) = (pair[0].first(), pair[1].first());
        if above.along.cross(below.at - above.at).abs() > PARAGRAPH * above.size.max(below.size) {
            text.push('\n');
        }
    }
    texts.concat()
}

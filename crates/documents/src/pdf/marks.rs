//! What a page draws: its glyphs with their places, and how much else.

use hayro::{
    hayro_interpret::{
        BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask,
        font::{self, GlyphRun, PositionedGlyph},
        hayro_cmap::{BfString, WritingMode},
    },
    hayro_syntax::object::{Dict, dict::keys::ACTUAL_TEXT},
    kurbo::{BezPath, PathEl, Point, Rect, Vec2},
};

use super::{strings::text_at, tex};

const UNITS_PER_EM: f64 = 1000.0;
/// The share of a page from which an image is taken to hide the text drawn before it.
const COVERING: f64 = 0.8;

pub(super) struct Glyph {
    pub(super) text: String,
    pub(super) at: Point,
    /// The way its line runs, of length 1.
    pub(super) along: Vec2,
    pub(super) width: f64,
    pub(super) size: f64,
    /// Its font does not say which character it is.
    pub(super) is_unknown: bool,
    /// The code of such a glyph, if its font is of Type 3.
    pub(super) unnamed_code: Option<u8>,
    /// It was drawn in one go with a word or more, as the symbols of a formula are not.
    pub(super) is_in_prose: bool,
}

#[derive(Default)]
pub(super) struct Marks {
    page: Rect,
    pub(super) glyphs: Vec<Glyph>,
    /// How many glyphs can be seen. Recognised text is invisible, or lies under its scan.
    pub(super) visible: usize,
    /// The share of the page that images cover, with overlaps counted twice.
    pub(super) pictured: f64,
    pub(super) has_paths: bool,
    pub(super) curves: usize,
    /// For each open span: its first glyph, and the text that stands for its glyphs.
    spans: Vec<(usize, Option<String>)>,
}

impl Marks {
    pub(super) fn on(page: Rect) -> Self {
        Self { page, ..Self::default() }
    }
}

impl<'a> Device<'a> for Marks {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let glyphs = run.glyphs();
        // A stand-in for a missing font has each glyph stretched by itself, which says nothing of its advance.
        let stretch = |glyph: &PositionedGlyph| glyph.transform().as_coeffs()[0];
        let is_stand_in = glyphs.windows(2).any(|pair| stretch(&pair[0]) != stretch(&pair[1]));
        let is_in_prose = tex::is_prose(glyphs.iter().map(|glyph| glyph.char_code()));
        for glyph in glyphs {
            let [a, b, c, d, x, y] = (props.transform * glyph.transform()).as_coeffs();
            let (right, up, at) = (Vec2::new(a, b), Vec2::new(c, d), Point::new(x, y));
            let mut size = up.length() * UNITS_PER_EM;
            if !(size > 0.0 && right.length() > 0.0 && self.page.inflate(1.0, 1.0).contains(at)) {
                continue;
            }
            let (along, width) = match (run.writing_mode(), &**glyph) {
                (WritingMode::Vertical, _) => (-up.normalize(), size),
                (_, font::Glyph::Outline(outline)) => {
                    let scale = if is_stand_in { up.length() } else { right.length() };
                    (right.normalize(), f64::from(outline.advance_width().unwrap_or(0.0)) * scale)
                }
                (_, font::Glyph::Type3(drawn)) => {
                    let width = f64::from(drawn.advance_width().unwrap_or(0.0)) * right.length();
                    // Such a font may be in any unit, and TeX's are in pixels.
                    if width > 2.0 * size {
                        size = 2.0 * width;
                    }
                    (right.normalize(), width)
                }
            };
            let known = known_text(glyph);
            let is_unknown = known.is_none();
            let is_type_3 = matches!(**glyph, font::Glyph::Type3(_));
            let unnamed_code = u8::try_from(glyph.char_code()).ok().filter(|_| is_unknown && is_type_3);
            let guess = || unnamed_code.and_then(tex::in_ascii).unwrap_or(char::REPLACEMENT_CHARACTER);
            let text = known.unwrap_or_else(|| guess().into());
            self.visible += usize::from(!matches!(mode, DrawMode::Invisible) && !text.trim().is_empty());
            self.glyphs.push(Glyph { text, at, along, width, size, is_unknown, unnamed_code, is_in_prose });
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let share =
            props.transform.transform_rect_bbox(pixels).intersect(self.page).area() / self.page.area();
        self.pictured += share;
        if share >= COVERING {
            self.visible = 0;
        }
    }

    fn draw_path(&mut self, path: &BezPath, _: DrawProps<'a>, _: &DrawMode) {
        self.has_paths = true;
        self.curves += path.iter().filter(|element| matches!(element, PathEl::CurveTo(..))).count();
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.spans.push((self.glyphs.len(), properties.and_then(|dict| text_at(dict, ACTUAL_TEXT))));
    }

    fn end_marked_content(&mut self) {
        let Some((first, Some(text))) = self.spans.pop() else { return };
        let mut replaced = self.glyphs.split_off(first.min(self.glyphs.len())).into_iter();
        let Some(first) = replaced.next() else { return };
        let ends = replaced.map(|glyph| (glyph.at - first.at).dot(first.along) + glyph.width);
        let width = ends.fold(first.width, f64::max);
        self.glyphs.push(Glyph { text, width, is_unknown: false, unnamed_code: None, ..first });
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn push_clip_rect(&mut self, _: &Rect) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_transparency_group(&mut self) {}
}

fn known_text(glyph: &font::Glyph) -> Option<String> {
    let text = match glyph.as_unicode()? {
        BfString::Char(character) => character.into(),
        BfString::String(text) => text,
    };
    let means_nothing = |character: char| {
        (character.is_control() && !character.is_whitespace()) || matches!(character, '\u{fffd}'..='\u{ffff}')
    };
    (!text.contains(means_nothing)).then_some(text)
}

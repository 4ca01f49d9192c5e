//! One page: its text, what that text lacks, and its image if the text will not do.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use hayro::{
    PixmapSettings, RenderCache, RenderSettings,
    hayro_interpret::{
        Context, InterpreterCache, InterpreterSettings, RectExt, RenderContent, interpret_page,
    },
    hayro_syntax::page::Page,
    kurbo::Affine,
    vello_cpu::color::palette::css::WHITE,
};
use image::RgbaImage;

use super::{PdfPage, annotations, damage, layout, marks::Marks, tex};
use crate::{
    Picture,
    failure::Failure,
    picture::{self, LONGEST_SIDE},
};

/// About 170 dots an inch on A4 and Letter, and under 2,000 on their longer side.
const SCAN_PIXELS: f32 = 2_800_000.0;
/// A scan can carry this much real text in a stamp, a header or a page number.
const FEW_GLYPHS: usize = 200;
/// The shares of a page from which its images may be all there is to read, and are worth a mention.
const MOSTLY_PICTURED: f64 = 0.3;
const NOTABLY_PICTURED: f64 = 0.05;
/// A few lines of text that was turned into outlines.
const MANY_CURVES: usize = 2000;
/// Fewer unknown glyphs than this are bullets and symbols, and not missing letters.
const ONE_UNKNOWN_IN: usize = 50;

const SCANNED: &str = "[This page is a scan or a picture, and comes as an image.]\n";
const RECOGNISED: &str =
    "[This page is a scan, and comes as an image. Its text may have recognition errors.]\n";
const UNNAMED: &str = "[This page's fonts do not name all their characters, so it also comes as an image.]\n";
const PICTURED: &str = "[This page has pictures, which are left out.]\n";
const BROKEN: &str = "[This page is damaged, and some of it may be missing.]\n";

/// Keeps fonts from one page to the next.
#[derive(Default)]
pub(super) struct Reader<'a> {
    for_text: InterpreterCache<'a>,
    for_images: RenderCache<'a>,
}

impl<'a> Reader<'a> {
    pub(super) fn read(&self, page: &'a Page<'a>, number: u64) -> Result<PdfPage, Failure> {
        let troubled = Arc::new(AtomicBool::new(false));
        let flag = troubled.clone();
        let settings = InterpreterSettings {
            warning_sink: Arc::new(move |_| flag.store(true, Ordering::Relaxed)),
            ..InterpreterSettings::default()
        };

        let marks = self.marks(page, settings.clone());
        let reason = reason_for_image(&marks);
        let scan = if reason.is_some() { self.image(page, &settings)? } else { None };
        let notes = [
            (troubled.load(Ordering::Relaxed) || damage::has_broken_content(page)).then_some(BROKEN),
            reason.filter(|_| scan.is_some()),
            (reason.is_none() && marks.pictured >= NOTABLY_PICTURED).then_some(PICTURED),
        ];
        let notes: String = notes.into_iter().flatten().collect();
        Ok(PdfPage { number, text: notes + &layout::text(marks.glyphs, annotations::of(page)), scan })
    }

    fn marks(&self, page: &Page<'a>, settings: InterpreterSettings) -> Marks {
        // Annotations are read from their values, which a form may hold without showing.
        let settings = InterpreterSettings { render_content: RenderContent::PAGE, ..settings };
        let bounds = page.intersected_crop_box().to_kurbo();
        let mut marks = Marks::on(bounds);
        let mut context = Context::new(Affine::IDENTITY, bounds, &self.for_text, page.xref(), settings);
        interpret_page(page, &mut context, &mut marks);
        tex::name(&mut marks.glyphs);
        marks
    }

    /// Nothing, if the page turns out blank.
    fn image(&self, page: &'a Page<'a>, settings: &InterpreterSettings) -> Result<Option<Picture>, Failure> {
        let (width, height) = page.render_dimensions();
        let scale = (SCAN_PIXELS / (width * height)).sqrt().min(LONGEST_SIDE as f32 / width.max(height));
        let canvas = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
        let pixmap = hayro::render(page, &self.for_images, settings, &RenderSettings::default(), &canvas);
        let pixels = pixmap.data_as_u8_slice();
        if pixels.iter().all(|&value| value == u8::MAX) {
            return Ok(None);
        }
        let image = RgbaImage::from_raw(pixmap.width().into(), pixmap.height().into(), pixels.into());
        picture::encode(&image.expect("a pixmap has four bytes a pixel").into(), 1.0, true).map(Some)
    }
}

fn reason_for_image(marks: &Marks) -> Option<&'static str> {
    let written = marks.glyphs.iter().filter(|glyph| !glyph.text.trim().is_empty()).count();
    let unknown = marks.glyphs.iter().filter(|glyph| glyph.is_unknown).count();
    let is_drawn = marks.pictured >= MOSTLY_PICTURED
        || marks.curves >= MANY_CURVES
        || (marks.visible == 0 && (marks.has_paths || marks.pictured > 0.0));
    if is_drawn && marks.visible < FEW_GLYPHS {
        Some(if written > marks.visible { RECOGNISED } else { SCANNED })
    } else {
        (unknown * ONE_UNKNOWN_IN > written).then_some(UNNAMED)
    }
}

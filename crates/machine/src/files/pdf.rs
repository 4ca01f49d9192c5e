//! As many of a PDF's pages as fit in a result.

use std::fs::File;

use longarm_documents::{Enough, PdfPage, Picture, pdf_pages};
use longarm_protocol::{Result, budget, tools::PdfText};

use super::Range;

/// An image is not in the page, but hosts take only so many megabytes in one result.
pub(super) const IMAGE_WEIGHT: usize = budget::PAGE / 5;

pub(super) fn page(path: &str, file: &File, version: &str, range: Range) -> Result<(PdfText, Vec<Picture>)> {
    let mut given = usize::try_from(range.given).unwrap_or(usize::MAX);
    let scans = (range.room / IMAGE_WEIGHT).max(1);
    // Every byte weighs two or more.
    let enough = Enough { pages: range.count, text_bytes: given.saturating_add(range.room / 2), scans };
    let read = pdf_pages(path, file, version, range.first, enough)?;
    let mut text = PdfText { start_page: range.first, pages: read.total, ..PdfText::default() };
    let (mut scans, mut room) = (Vec::new(), range.room);
    for page in read.pages {
        let whole = with_heading(&page);
        let start = whole.floor_char_boundary(std::mem::take(&mut given));
        let shown = budget::head(&whole[start..], room);
        let end = start + shown.len();
        if end < whole.len() && page.number > range.first {
            break;
        }
        text.content += shown;
        text.end_page = page.number;
        room -= budget::weight(shown).min(room);
        if let Some(scan) = page.scan.filter(|_| start == 0) {
            text.scanned_pages.push(page.number);
            scans.push(scan);
        }
        text.cursor = match end < whole.len() {
            true => Some(Range::cursor(page.number, end as u64)),
            false => (page.number < read.total).then(|| Range::cursor(page.number + 1, 0)),
        };
        if end < whole.len() {
            break;
        }
    }
    Ok((text, scans))
}

pub(crate) fn with_heading(page: &PdfPage) -> String {
    let form = if page.scan.is_some() { ", given as an image" } else { "" };
    format!("[Page {}{form}]\n{}\n\n", page.number, page.text.trim_end())
}

//! A PDF's pages as text, and as images where text will not do.

mod annotations;
mod damage;
mod layout;
mod line;
mod marks;
mod page;
mod paging;
mod right_to_left;
mod strings;
mod tex;

use std::{sync::Arc, time::Instant};

use hayro::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use memmap2::Mmap;
pub use paging::{Enough, PdfPage, PdfPages, pdf_pages};

use crate::{child, failure::Failure};

/// Runs in the child.
pub(crate) fn read(file: Mmap, first: u64, mut enough: Enough) -> Result<PdfPages, Failure> {
    let started = Instant::now();
    if damage::is_cut_short(&file) {
        return Err(Failure::Damaged("its end is missing".into()));
    }
    let pdf = Pdf::new(Arc::new(file))?;
    let total = pdf.pages().len() as u64;
    if total == 0 {
        return Err(Failure::Damaged("it has no pages".into()));
    }
    if first > total {
        return Err(Failure::PastTheEnd { pages: total });
    }

    let reader = page::Reader::default();
    let mut pages = Vec::new();
    let mut bytes = 0;
    for (page, number) in pdf.pages()[first as usize - 1..].iter().zip(first..) {
        let page = reader.read(page, number)?;
        bytes += page.bytes();
        let has_enough = enough.is_reached_with(&page);
        // Fewer pages are better than a failure.
        let nears_a_limit = started.elapsed() > child::LONGEST_RUN / 4 || bytes > child::LARGEST_ANSWER / 2;
        pages.push(page);
        if has_enough || nears_a_limit {
            break;
        }
    }
    if let Some(declared) = damage::declared_pages(&pdf).filter(|&declared| declared > total) {
        let note = format!("[This file is damaged: only {total} of its {declared} pages were found.]\n");
        pages[0].text.insert_str(0, &note);
    }
    Ok(PdfPages { total, pages })
}

impl From<LoadPdfError> for Failure {
    fn from(error: LoadPdfError) -> Self {
        match error {
            LoadPdfError::Decryption(DecryptionError::PasswordProtected) => Self::Password,
            LoadPdfError::Decryption(cause @ DecryptionError::UnsupportedAlgorithm) => {
                Self::Unsupported(cause.to_string())
            }
            LoadPdfError::Decryption(cause) => Self::Damaged(cause.to_string()),
            LoadPdfError::Invalid => Self::Damaged("its pages cannot be found".into()),
        }
    }
}

//! Which pages a call gets, and the pages read ahead for the next.

use std::{fs::File, sync::Arc};

use longarm_protocol::Result;
use serde::{Deserialize, Serialize};

use crate::{
    Picture,
    cache::Cache,
    child::{self, Job},
};

/// Opening a long PDF costs as much as reading dozens of its pages.
const TEXT_AHEAD: usize = 512 * 1024;

static READ_AHEAD: Cache<PdfPages> = Cache::new();

/// Reading stops after the page that reaches any of these.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Enough {
    pub pages: u64,
    pub text_bytes: usize,
    pub scans: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PdfPages {
    pub total: u64,
    pub pages: Vec<PdfPage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PdfPage {
    pub number: u64,
    /// Empty if the page is blank. Lines in square brackets say what the text lacks.
    pub text: String,
    pub scan: Option<Picture>,
}

/// At least one page, from `first`, which is counted from 1. Slow or heavy pages can end it before `enough`.
/// `version` changes whenever the file does.
pub fn pdf_pages(name: &str, file: &File, version: &str, first: u64, enough: Enough) -> Result<PdfPages> {
    let first = first.max(1);
    let earlier = READ_AHEAD.find(name, version);
    if let Some(pages) = earlier.as_ref().and_then(|earlier| earlier.take(first, enough)) {
        return Ok(pages);
    }
    // Only who comes back for more is likely to come again.
    let ahead = if earlier.is_some() { TEXT_AHEAD } else { 0 };
    let job = Job::Pdf { first, enough: Enough { text_bytes: enough.text_bytes.max(ahead), ..enough } };
    let read: Arc<PdfPages> = child::run(job, file).map_err(|failure| failure.explain(name))?;
    READ_AHEAD.keep(name, version, read.clone(), read.pages.iter().map(PdfPage::bytes).sum());
    Ok(read.take(first, enough).unwrap_or_else(|| PdfPages { pages: read.pages.clone(), ..*read }))
}

impl PdfPages {
    /// Nothing, if these pages do not begin by `first` or run out too soon.
    fn take(&self, first: u64, mut enough: Enough) -> Option<Self> {
        let rest = &self.pages[self.pages.iter().position(|page| page.number == first)?..];
        let last = rest.iter().position(|page| enough.is_reached_with(page) || page.number == self.total)?;
        Some(Self { pages: rest[..=last].into(), ..*self })
    }
}

impl PdfPage {
    pub(super) fn bytes(&self) -> usize {
        self.text.len() + self.scan.as_ref().map_or(0, |scan| scan.bytes.len())
    }
}

impl Enough {
    /// Counts the page off.
    pub(super) fn is_reached_with(&mut self, page: &PdfPage) -> bool {
        self.pages = self.pages.saturating_sub(1);
        self.text_bytes = self.text_bytes.saturating_sub(page.text.len());
        self.scans = self.scans.saturating_sub(page.scan.is_some().into());
        self.pages == 0 || self.text_bytes == 0 || (page.scan.is_some() && self.scans == 0)
    }
}

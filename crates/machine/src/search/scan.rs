//! Finds the matching lines of one file.

use std::{
    fs::{File, Metadata},
    io::{self, Read},
};

use encoding_rs::UTF_8;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use longarm_protocol::{Code, Result, budget};

use super::page::Hit;
use crate::files::content;

pub(super) const UNREADABLE: &str = "unreadable, or with a line over 32 MB";
const BINARY: &str = "binary, or UTF-16 without a BOM";
const LEGACY: &str = "not in UTF-8, so that letters outside ASCII cannot match";

const LONGEST_LINE: usize = 32 << 20;
/// Most files are smaller, and take a single read.
const FIRST_READ: usize = 128 * 1024;
const SHOWN_BEFORE: usize = 80;
const SHOWN: usize = 300;

#[derive(Clone)]
pub(super) struct Pattern {
    matcher: RegexMatcher,
    is_ascii: bool,
}

pub(super) fn matcher(pattern: &str) -> Result<Pattern> {
    let mut builder = RegexMatcherBuilder::new();
    let matcher =
        builder.multi_line(true).crlf(true).size_limit(10 << 20).build(pattern).map_err(|error| {
            Code::InvalidArgument.because(format!(
            "The pattern is not a valid regular expression for one line. To find ( [ . * and the like, put a \
             backslash before each. {}",
            budget::tail(&error.to_string(), 1_000)
        ))
        })?;
    Ok(Pattern { matcher, is_ascii: pattern.is_ascii() })
}

pub(super) struct Scanner {
    pattern: Pattern,
    searcher: Searcher,
    start: Vec<u8>,
}

impl Scanner {
    pub fn new(pattern: Pattern) -> Self {
        let searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(LONGEST_LINE))
            .build();
        Self { pattern, searcher, start: vec![0; FIRST_READ] }
    }

    /// Gives each hit and its line to `found`, until that returns false.
    pub fn scan(&mut self, file: io::Result<(File, Metadata)>, found: impl FnMut(u64, Hit) -> bool) {
        let Self { pattern, searcher, start } = self;
        let mut lines = Lines { matcher: &pattern.matcher, found, skipped: None };
        let searched = file.and_then(|(mut file, metadata)| {
            let start = &mut start[..metadata.len().min(FIRST_READ as u64) as usize];
            file.read_exact(start)?;
            let is_legacy = || str::from_utf8(start).is_err_and(|error| error.error_len().is_some());
            if !pattern.is_ascii && content::encoding_of(start).0 == UTF_8 && is_legacy() {
                lines.skipped = Some(LEGACY);
            }
            match start.len() {
                FIRST_READ => searcher.search_reader(&pattern.matcher, (&*start).chain(file), &mut lines),
                _ => searcher.search_slice(&pattern.matcher, start, &mut lines),
            }
        });
        if let Some(why) = searched.err().map(|_| UNREADABLE).or(lines.skipped) {
            (lines.found)(0, Hit::Skipped(why));
        }
    }
}

struct Lines<'a, F> {
    matcher: &'a RegexMatcher,
    found: F,
    skipped: Option<&'static str>,
}

impl<F: FnMut(u64, Hit) -> bool> Sink for Lines<'_, F> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let line = found.bytes();
        let line = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line);
        let at =
            if line.len() > SHOWN { self.matcher.find(line)?.map_or(0, |found| found.start()) } else { 0 };
        let boundary = |near: usize| near + budget::torn_start(&line[near..]);
        let start = if at > SHOWN_BEFORE { boundary(at - SHOWN_BEFORE) } else { 0 };
        let end = boundary((start + SHOWN).min(line.len()));
        let shown = String::from_utf8_lossy(&line[start..end]);
        if matches!(shown, std::borrow::Cow::Owned(_)) {
            self.skipped = Some(LEGACY);
        }
        let cut = |is_cut| if is_cut { "…" } else { "" };
        let text = [cut(start > 0), &shown, cut(end < line.len())].concat();
        Ok((self.found)(found.line_number().unwrap_or(1), Hit::Line(text)))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.skipped = Some(BINARY);
        Ok(false)
    }
}

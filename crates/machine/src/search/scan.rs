//! Finds the matching lines of one file.

use std::{
    fs::{File, Metadata},
    io::{self, Read},
};

use encoding_rs::UTF_8;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use longarm_protocol::{Code, Result, budget};

use super::page::{Excerpt, Hit, weight_in_list};
use crate::files::content;

pub(super) const UNREADABLE: &str = "unreadable, or with a line over 32 MB";
const BINARY: &str = "binary, a document for file_read, or UTF-16 without a BOM";
const LEGACY: &str = "not in UTF-8, so that letters outside ASCII cannot match";

const LONGEST_LINE: usize = 32 << 20;
/// Most files are smaller, and take a single read.
const FIRST_READ: usize = 128 * 1024;
const SHOWN_BEFORE: usize = 80;
const SHOWN: usize = 300;
const MOST_CONTEXT: usize = 100;
/// For each side of a match, so that one match always fits in a page.
const CONTEXT_WEIGHT: usize = 7_000;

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
    pub fn new(pattern: Pattern, context: usize) -> Self {
        let searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .before_context(context.min(MOST_CONTEXT))
            .after_context(context.min(MOST_CONTEXT))
            .heap_limit(Some(LONGEST_LINE))
            .build();
        Self { pattern, searcher, start: vec![0; FIRST_READ] }
    }

    /// Gives each hit and its line to `found`, until that returns false.
    pub fn scan(&mut self, file: io::Result<(File, Metadata)>, found: impl FnMut(u64, Hit) -> bool) {
        let Self { pattern, searcher, start } = self;
        let mut lines =
            Lines { matcher: &pattern.matcher, found, skipped: None, before: Vec::new(), last: None };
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
        lines.give_last();
        if let Some(why) = searched.err().map(|_| UNREADABLE).or(lines.skipped) {
            (lines.found)(0, Hit::Skipped(why));
        }
    }
}

struct Lines<'a, F> {
    matcher: &'a RegexMatcher,
    found: F,
    skipped: Option<&'static str>,
    /// The lines that lead up to the next match.
    before: Vec<String>,
    /// The last match and its number, while the lines after it arrive.
    last: Option<(u64, Excerpt)>,
}

impl<F: FnMut(u64, Hit) -> bool> Lines<'_, F> {
    /// Whether more are wanted.
    fn give_last(&mut self) -> bool {
        let Some((number, mut excerpt)) = self.last.take() else { return true };
        excerpt.before.drain(..excerpt.before.len() - count_within(excerpt.before.iter().rev()));
        excerpt.after.truncate(count_within(excerpt.after.iter()));
        (self.found)(number, Hit::Line(excerpt))
    }

    /// Of a long line, the part around its match, or else its start.
    fn show(&mut self, line: &[u8]) -> io::Result<String> {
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
        Ok([cut(start > 0), &shown, cut(end < line.len())].concat())
    }
}

fn count_within<'a>(lines: impl Iterator<Item = &'a String>) -> usize {
    let mut spent = 0;
    let fitting = lines.take_while(|line| {
        spent += weight_in_list(line);
        spent <= CONTEXT_WEIGHT
    });
    fitting.count()
}

impl<F: FnMut(u64, Hit) -> bool> Sink for Lines<'_, F> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        if !self.give_last() {
            return Ok(false);
        }
        let (before, text) = (std::mem::take(&mut self.before), self.show(found.bytes())?);
        self.last = Some((found.line_number().unwrap_or(1), Excerpt { before, text, after: Vec::new() }));
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, around: &SinkContext) -> io::Result<bool> {
        let line = self.show(around.bytes())?;
        match (around.kind(), &mut self.last) {
            (SinkContextKind::After, Some((_, last))) => last.after.push(line),
            _ => self.before.push(line),
        }
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.skipped = Some(BINARY);
        Ok(false)
    }
}

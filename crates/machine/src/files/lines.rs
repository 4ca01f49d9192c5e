//! Takes a range of lines from a stream of UTF-8, in memory that does not grow with the stream.

use std::io::{self, BufRead, Read};

use longarm_protocol::{Result, budget, refuse};
use memchr::{memchr, memchr_iter};

use super::{Lines, Range, content};
use crate::folder::explain;

/// More than a page holds, since every byte weighs two or more.
const WINDOW: usize = budget::PAGE / 2 + 4;

pub(super) fn page(path: &str, mut text: impl BufRead, range: Range) -> Result<Lines> {
    let failed = |error| explain(path.as_ref(), &error);
    let start = text.fill_buf().map_err(failed)?;
    if memchr(0, start).is_some() {
        return Err(content::not_text(path, start));
    }
    let passed = skip_lines(&mut text, range.first - 1).map_err(failed)?;
    io::copy(&mut text.by_ref().take(range.given), &mut io::sink()).map_err(failed)?;
    let mut window = Vec::with_capacity(WINDOW);
    text.take(WINDOW as u64).read_to_end(&mut window).map_err(failed)?;
    if window.is_empty() && range.first > 1 {
        refuse!(InvalidArgument, "{path} ends at line {passed}. Give a start_line no higher than that.");
    }

    let last_wanted = usize::try_from(range.count - 1).unwrap_or(usize::MAX);
    let wanted = &window[..memchr_iter(b'\n', &window).nth(last_wanted).map_or(window.len(), |end| end + 1)];
    let valid = match str::from_utf8(wanted) {
        Ok(valid) => Some(valid),
        // The window may end inside a character.
        Err(error) if error.error_len().is_none() && wanted.len() == WINDOW => {
            str::from_utf8(&wanted[..error.valid_up_to()]).ok()
        }
        Err(_) => None,
    };
    let valid = valid.filter(|valid| !valid.contains('\0')).ok_or_else(|| content::not_text(path, wanted))?;

    let mut shown = budget::head(valid, range.room);
    if shown.len() < wanted.len() {
        shown = shown.rfind('\n').map_or(shown, |end| &shown[..=end]);
    }
    let ended = memchr_iter(b'\n', shown.as_bytes()).count() as u64;
    let given = if ended == 0 { range.given + shown.len() as u64 } else { 0 };
    let unended = !shown.is_empty() && !shown.ends_with('\n');
    Ok(Lines {
        content: shown.to_owned(),
        start_line: range.first,
        end_line: range.first + ended + u64::from(unended) - 1,
        cursor: (shown.len() < window.len()).then(|| Range::cursor(range.first + ended, given)),
        ..Lines::default()
    })
}

/// Returns how many lines there were to skip.
fn skip_lines(text: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let (mut skipped, mut unended) = (0, false);
    while skipped < count {
        let buffer = text.fill_buf()?;
        let Some(&last) = buffer.last() else { return Ok(skipped + u64::from(unended)) };
        let here = (memchr_iter(b'\n', buffer).count() as u64).min(count - skipped);
        skipped += here;
        unended = last != b'\n';
        let end = (skipped == count).then(|| memchr_iter(b'\n', buffer).nth(here as usize - 1)).flatten();
        let used = end.map_or(buffer.len(), |end| end + 1);
        text.consume(used);
    }
    Ok(skipped)
}

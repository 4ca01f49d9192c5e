//! Finds and replaces passages in a text, whatever its line ends.

use std::{borrow::Cow, ops::Range};

use longarm_protocol::{Result, refuse};
use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::{Edit, content::MEGABYTE, edit::LARGEST_FILE, nearest};

pub(super) struct Edited {
    pub text: String,
    pub first_line: usize,
    pub count: usize,
}

pub(super) fn replace(path: &str, text: &str, edit: Edit) -> Result<Edited> {
    // Whoever quotes a CR correctly means it. For anyone else, LF and CRLF count as the same.
    let is_literal = edit.old_text.contains('\r') && text.contains(edit.old_text);
    let comparable =
        |text| if is_literal { Cow::Borrowed(text) } else { str::replace(text, "\r\n", "\n").into() };
    let (searched, wanted) = (comparable(text), comparable(edit.old_text));
    let finder = memmem::Finder::new(wanted.as_bytes());
    let Some(first) = finder.find(searched.as_bytes()) else {
        let mend = nearest::describe(text, edit.old_text)
            .unwrap_or_else(|| "Read the file, and quote it exactly, with its indentation.".into());
        refuse!(InvalidArgument, "old_text was not found in {path}. {mend}");
    };
    if !edit.replace_all
        && let Some(further) = finder.find(&searched.as_bytes()[first + 1..])
    {
        refuse!(
            InvalidArgument,
            "old_text matches more than once in {path}, first at lines {} and {}. Quote more of the lines around it, \
             or pass replace_all.",
            line_at(&searched, first),
            line_at(&searched, first + 1 + further)
        );
    }

    let mut dropped_returns = memmem::find_iter(text.as_bytes(), "\r\n").filter(|_| !is_literal).peekable();
    let mut passed = 0;
    let mut in_text = |offset: usize| {
        while dropped_returns.next_if(|at| at - passed < offset).is_some() {
            passed += 1;
        }
        offset + passed
    };
    let mut edited = Edited { text: String::new(), first_line: line_at(&searched, first), count: 0 };
    let (mut line_ends, mut copied) = (LineEnds::of(text), 0);
    for start in finder.find_iter(searched.as_bytes()) {
        let passage = in_text(start)..in_text(start + wanted.len());
        edited.text.push_str(&text[copied..passage.start]);
        if edit.old_text.contains('\n') && text[passage.clone()] == *edit.old_text {
            // The caller has the line ends right, so any others in `new_text` are meant.
            edited.text.push_str(edit.new_text);
        } else {
            line_ends.push_matching(&passage, edit.new_text, &mut edited.text);
        }
        (copied, edited.count) = (passage.end, edited.count + 1);
        if edited.text.len().saturating_sub(copied) as u64 > LARGEST_FILE {
            refuse!(TooLarge, "The edit adds over {} MB to {path}. Replace less.", LARGEST_FILE / MEGABYTE);
        }
    }
    edited.text.push_str(&text[copied..]);
    Ok(edited)
}

fn line_at(text: &str, offset: usize) -> usize {
    memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1
}

/// The line ends of a text, asked for from its start to its end.
struct LineEnds<'a> {
    text: &'a str,
    /// The LF that ends the line of the last passage, or else the text's last.
    nearest: Option<usize>,
    last: Option<usize>,
}

impl<'a> LineEnds<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, nearest: memchr(b'\n', text.as_bytes()), last: memrchr(b'\n', text.as_bytes()) }
    }

    /// Adds `new_text`, its lines ending as those that it replaces do, or else as the line that it goes into.
    fn push_matching(&mut self, passage: &Range<usize>, new_text: &str, result: &mut String) {
        let text = self.text;
        if self.nearest < Some(passage.start) && self.nearest != self.last {
            self.nearest = text[passage.start..].find('\n').map(|at| passage.start + at).or(self.last);
        }
        let end_at = |newline: usize| if text[..newline].ends_with('\r') { "\r\n" } else { "\n" };
        let mut replaced =
            text[passage.clone()].match_indices('\n').map(|(at, _)| end_at(passage.start + at));
        let Some(mut end) = self.nearest.map(end_at) else { return result.push_str(new_text) };
        for line in new_text.split_inclusive('\n') {
            match line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')) {
                Some(line) => {
                    end = replaced.next().unwrap_or(end);
                    result.extend([line, end]);
                }
                None => result.push_str(line),
            }
        }
    }
}

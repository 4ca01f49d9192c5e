//! Keeps the first results, in order of path, however they arrive.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use longarm_protocol::{Code, Result, budget};

use super::{Found, Match};

/// Leaves room for the cursor, which holds a path, and for the files that were not searched.
pub(super) const BUDGET: usize = budget::PAGE - 3_000;

/// Where a result stands among the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    /// Relative, with `/` between names. A folder's ends in `/`, so it precedes all that it holds.
    pub path: Vec<u8>,
    pub line: u64,
}

impl Position {
    pub fn parse(cursor: &str) -> Result<Self> {
        let parsed = cursor.split_once('.').and_then(|(line, path)| {
            Some(Self { line: line.parse().ok()?, path: BASE64.decode(path).ok()? })
        });
        parsed.ok_or_else(|| {
            Code::InvalidArgument.because("That cursor is not from file_search. Leave it out to start again.")
        })
    }

    fn cursor(&self) -> String {
        format!("{}.{}", self.line, BASE64.encode(&self.path))
    }
}

pub(super) enum Hit {
    File,
    Line(Excerpt),
    /// Why the file, or its rest, was passed over.
    Skipped(&'static str),
}

/// A matching line, with the lines around it that no other match shows.
#[derive(Default)]
pub(super) struct Excerpt {
    pub before: Vec<String>,
    pub text: String,
    pub after: Vec<String>,
}

/// What a line adds to a list of lines.
pub(super) fn weight_in_list(line: &str) -> usize {
    budget::weight(line) + 8
}

impl Hit {
    pub fn weight(&self, path: &[u8]) -> usize {
        let named = || budget::weight(&String::from_utf8_lossy(path));
        match self {
            Self::File => named() + 45,
            Self::Line(Excerpt { before, text, after }) => {
                let lists = [before, after].into_iter().filter(|lines| !lines.is_empty());
                let around =
                    lists.map(|lines| 30 + lines.iter().map(|line| weight_in_list(line)).sum::<usize>());
                named() + budget::weight(text) + 110 + around.sum::<usize>()
            }
            Self::Skipped(_) => 0,
        }
    }
}

#[derive(Default)]
pub(super) struct Page {
    hits: BTreeMap<Position, Hit>,
    weight: usize,
    /// Where the next page starts.
    end: Option<Position>,
}

impl Page {
    pub fn wants(&self, position: &Position) -> bool {
        self.end.as_ref().is_none_or(|end| position < end)
    }

    pub fn add(&mut self, position: Position, hit: Hit) {
        if self.wants(&position) {
            self.weight += hit.weight(&position.path);
            self.hits.insert(position, hit);
        }
        while self.weight > BUDGET && self.hits.len() > 1 {
            let last = self.hits.keys().next_back().cloned().unwrap_or_default();
            self.end_at(last);
        }
    }

    pub fn end_at(&mut self, end: Position) {
        for (position, hit) in self.hits.split_off(&end) {
            self.weight -= hit.weight(&position.path);
        }
        self.end = Some(end);
    }

    pub fn into_found(self) -> Found {
        let (mut matches, mut skipped) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (Position { path, line }, hit) in self.hits {
            let path = String::from_utf8_lossy(&path).into_owned();
            match hit {
                Hit::File => matches.push(Match { path, ..Match::default() }),
                Hit::Line(Excerpt { before, text, after }) => {
                    matches.push(Match { path, line: Some(line), before, text: Some(text), after });
                }
                Hit::Skipped(why) => skipped.entry(why).or_default().push(path),
            }
        }
        let summary = |(why, paths): (_, Vec<String>)| {
            let more = if paths.len() > 3 { ", …" } else { "" };
            format!(
                "{} {why}: {}{more}",
                paths.len(),
                budget::brief(&paths[..paths.len().min(3)].join(", "), 400)
            )
        };
        let skipped: Vec<_> = skipped.into_iter().map(summary).collect();
        Found {
            matches,
            not_searched: (!skipped.is_empty()).then(|| skipped.join("; ")),
            cursor: self.end.map(|end| end.cursor()),
        }
    }
}

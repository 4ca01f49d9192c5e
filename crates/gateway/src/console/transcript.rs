//! The latest stretch of what a task said and did, in order.

use anstream::adapter::strip_str;
use askama::Template;
use chrono::{DateTime, Utc};
use longarm_calls::catalogue;
use longarm_ledger::tasks::{
    Task, Tasks,
    output::{Event, Place},
};
use longarm_protocol::Result;

use super::{live, markdown};

/// A longer diff starts folded.
const OPEN_DIFF_LINES: usize = 40;

#[derive(Default)]
pub struct Transcript {
    events: Vec<Event>,
    as_of: Option<DateTime<Utc>>,
    pub html: String,
}

impl Transcript {
    /// Reads what is new before `end`. It then holds about `budget` bytes, and at most twice that.
    pub async fn catch_up(&mut self, tasks: &Tasks, task: &Task, end: Place, budget: i64) -> Result<()> {
        if self.as_of.replace(task.updated_at) == Some(task.updated_at) {
            return Ok(());
        }
        if self.events.iter().map(|event| event.size).sum::<i64>() > 2 * budget {
            self.events.clear();
        }
        let start = self.events.last().map_or(Place::START, Event::place);
        let new = tasks.events(task, start, end, budget).await?;
        if new.first().is_some_and(|first| first.has_earlier) {
            self.events.clear();
        }
        self.events.extend(new);
        let is_prose = catalogue().get(&task.tool).is_some_and(|tool| tool.prose);
        self.html = live::html(Parts { parts: self.parts(is_prose) })?;
        Ok(())
    }

    /// Where the stretch begins, if something came before it.
    pub fn earlier(&self) -> Option<Place> {
        self.events.first().filter(|first| first.has_earlier).map(Event::place)
    }

    fn parts(&self, is_prose: bool) -> Vec<Part<'_>> {
        let mut parts = Vec::new();
        for events in self.events.split_inclusive(|event| event.notes.is_some()) {
            let bytes: Vec<u8> = events.iter().flat_map(|event| &event.output).copied().collect();
            let text = strip_str(&String::from_utf8_lossy(&bytes)).to_string();
            if !text.trim().is_empty() {
                parts.push(if is_prose { Part::Prose(markdown::render(&text)) } else { Part::Output(text) });
            }
            let notes = events.iter().filter_map(|event| event.notes.as_deref()).flatten();
            parts.extend(notes.map(|note| match note.diff.as_deref().filter(|diff| !diff.is_empty()) {
                Some(diff) => Part::Change(&note.title, Diff::of(diff, &note.title)),
                None => match &note.output {
                    Some(output) => Part::StepWithOutput(&note.title, strip_str(output).to_string()),
                    None => Part::Step(&note.title),
                },
            }));
        }
        parts
    }
}

#[derive(Template)]
#[template(path = "console/parts/transcript.html")]
struct Parts<'a> {
    parts: Vec<Part<'a>>,
}

enum Part<'a> {
    /// As HTML.
    Prose(String),
    Output(String),
    Step(&'a str),
    StepWithOutput(&'a str, String),
    Change(&'a str, Diff<'a>),
}

struct Diff<'a> {
    /// Each with its class.
    lines: Vec<(&'static str, &'a str)>,
}

impl<'a> Diff<'a> {
    /// Each file is named once, unless `title` has done so.
    fn of(unified: &'a str, title: &str) -> Self {
        let mut lines: Vec<(&str, &str)> = Vec::new();
        let mut rest = unified.lines().peekable();
        while let Some(line) = rest.next() {
            // A removed line may start with dashes too, but no added one with pluses then follows.
            let names =
                line.starts_with("--- ").then(|| rest.next_if(|next| next.starts_with("+++ "))).flatten();
            let file = names.map(|new| if new == "+++ /dev/null" { &line[4..] } else { &new[4..] });
            lines.push(match (file, line.as_bytes().first()) {
                (Some(file), _) if lines.is_empty() && title.ends_with(file) => continue,
                (Some(file), _) => ("place", file),
                (_, Some(b'+')) => ("added", line),
                (_, Some(b'-')) => ("removed", line),
                (_, Some(b'@')) => ("place", line),
                _ => ("kept", line),
            });
        }
        Self { lines }
    }

    fn count(&self, class: &str) -> usize {
        self.lines.iter().filter(|line| line.0 == class).count()
    }

    fn is_short(&self) -> bool {
        self.lines.len() <= OPEN_DIFF_LINES
    }
}

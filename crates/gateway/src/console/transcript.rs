//! The latest stretch of what a task said and did, in order.

use anstream::adapter::strip_str;
use askama::Template;
use chrono::{DateTime, Utc};
use longarm_calls::catalogue;
use longarm_ledger::tasks::{
    Task, Tasks,
    output::{Event, Place},
};
use longarm_protocol::{Result, diff};
use uuid::Uuid;

use super::{live, markdown, words};

/// The most of what came before a stretch that is read to learn whether it starts inside a code block.
const LOOK_BACK: i64 = 1 << 20;

#[derive(Default)]
pub struct Transcript {
    events: Vec<Event>,
    as_of: Option<DateTime<Utc>>,
    /// `None` if the stretch is shown as plain text. Otherwise, the line that opened the code block in which it starts.
    fence: Option<String>,
    pub html: String,
    pub images: Vec<Uuid>,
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
        if self.events.is_empty() {
            self.fence = fence_at(tasks, task, new.first().map_or(0, Event::start)).await?;
        }
        self.events.extend(new);
        self.images = tasks.artifact_ids(task).await?;
        self.html = live::html(Parts { parts: self.parts() })?;
        Ok(())
    }

    /// Where the stretch begins, if something came before it.
    pub fn earlier(&self) -> Option<Place> {
        self.events.first().filter(|first| first.has_earlier).map(Event::place)
    }

    fn parts(&self) -> Vec<Part<'_>> {
        let (mut parts, mut fence) = (Vec::new(), self.fence.clone());
        for events in self.events.split_inclusive(|event| event.notes.is_some()) {
            let bytes: Vec<u8> = events.iter().flat_map(|event| &event.output).copied().collect();
            let text = strip_str(&String::from_utf8_lossy(&bytes)).to_string();
            match &mut fence {
                _ if text.trim().is_empty() => {}
                Some(fence) => {
                    let text = std::mem::take(fence) + &text;
                    *fence = markdown::open_fence(&text);
                    parts.push(Part::Prose(markdown::render(&text)));
                }
                None => parts.push(Part::Output(text)),
            }
            let notes = events.iter().filter_map(|event| event.notes.as_deref()).flatten();
            parts.extend(notes.map(|note| {
                match (note.diff.as_deref().filter(|diff| !diff.is_empty()), &note.output) {
                    (Some(unified), _) => Part::Change(&note.title, diff::parse(unified)),
                    (None, Some(output)) => Part::StepWithOutput(&note.title, strip_str(output).to_string()),
                    (None, None) => Part::Step(&note.title),
                }
            }));
        }
        parts
    }
}

async fn fence_at(tasks: &Tasks, task: &Task, position: i64) -> Result<Option<String>> {
    if position > LOOK_BACK || !catalogue().get(&task.tool).is_some_and(|tool| tool.prose) {
        return Ok(None);
    }
    Ok(Some(markdown::open_fence(&tasks.read(task, 0..position).await?.1)))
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
    Change(&'a str, Vec<diff::File<'a>>),
}

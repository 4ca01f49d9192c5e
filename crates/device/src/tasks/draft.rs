//! What a task has to say that is not in a report yet.

use std::collections::VecDeque;

use longarm_protocol::{
    Approval, Code, Error, Fact, Fields, Note, Report, Status, TaskId, budget, wire::MAX_FRAME,
};

/// Past the limit on output, this share of it is kept from the end.
const TAIL_SHARE: usize = 32;

/// The notes of one task, in bytes.
const MAX_NOTES: usize = 4 << 20;

const MAX_DETAILS: usize = MAX_FRAME - MAX_NOTES - (512 << 10);

#[derive(Default)]
pub struct Draft {
    pub mark: i64,
    pub details: Fields,
    pub details_changed: bool,
    pub approval: Option<Approval>,
    pub facts: Vec<Fact>,
    seq: i32,
    ended: bool,
    /// Bytes of output already in reports.
    position: usize,
    output: String,
    /// Once the start of the output has had its share: the latest bytes, and how many fell out before them.
    tail: Option<(VecDeque<u8>, usize)>,
    /// Each with how much of `output` came before it.
    notes: Vec<(usize, Note)>,
    notes_size: usize,
}

impl Draft {
    pub fn say(&mut self, text: &str, limit: usize) {
        let tail_size = limit / TAIL_SHARE;
        let room = if self.tail.is_some() {
            0
        } else {
            (limit - tail_size).saturating_sub(self.position + self.output.len())
        };
        let (head, rest) = text.split_at(text.floor_char_boundary(room));
        self.output.push_str(head);
        if !rest.is_empty() {
            let (tail, dropped) = self.tail.get_or_insert_default();
            tail.extend(rest.as_bytes());
            let excess = tail.len().saturating_sub(tail_size);
            let excess = excess + budget::torn_start(tail.range(excess..));
            tail.drain(..excess);
            *dropped += excess;
        }
    }

    pub fn note(&mut self, note: Note) {
        let was_full = self.notes_size > MAX_NOTES;
        self.notes_size =
            self.notes_size.saturating_add(serde_json::to_vec(&note).map_or(0, |json| json.len()));
        if self.notes_size <= MAX_NOTES {
            self.notes.push((self.output.len(), note));
        } else if !was_full {
            let title = "Further activity is not recorded: there was too much.".into();
            self.notes.push((self.output.len(), Note { title, diff: None }));
        }
    }

    pub fn holds_a_full_report(&self) -> bool {
        self.output.len() >= Report::MAX_OUTPUT
    }

    /// Empties the draft into reports, the last of which has `status`. After a final one there are no more.
    pub fn reports(&mut self, task: TaskId, mut status: Status, mut error: Option<Error>) -> Vec<Report> {
        if std::mem::replace(&mut self.ended, status.is_final()) {
            self.ended = true;
            return Vec::new();
        }
        if let Some((mut tail, dropped)) = self.tail.take_if(|_| status.is_final()) {
            if dropped > 0 {
                self.output
                    .push_str(&format!("\n[{dropped} bytes left out here: the output was over the limit]\n"));
            }
            self.output.push_str(&String::from_utf8_lossy(tail.make_contiguous()));
        }
        let mut details = std::mem::take(&mut self.details_changed)
            .then(|| serde_json::value::to_raw_value(&self.details).ok())
            .flatten();
        if details.take_if(|details| details.get().len() > MAX_DETAILS).is_some()
            && status == Status::Completed
        {
            status = Status::Failed;
            error = Some(Code::TooLarge.because(format!(
                "The work was done, but its result is over the limit of {MAX_DETAILS} bytes."
            )));
        }

        let (output, mut reports) = (std::mem::take(&mut self.output), Vec::new());
        let (mut waiting, mut start) = (std::mem::take(&mut self.notes).into_iter().peekable(), 0);
        // A report's notes follow its output, so one ends wherever a note was made.
        loop {
            let most = output.floor_char_boundary(start + Report::MAX_OUTPUT);
            let end = waiting.peek().map_or(most, |&(place, _)| most.min(place));
            let notes = std::iter::from_fn(|| waiting.next_if(|&(place, _)| place == end));
            let (notes, chunk) = (notes.map(|(_, note)| note).collect(), &output[start..end]);
            if end == output.len() {
                let facts = std::mem::take(&mut self.facts);
                reports.push(Report {
                    details,
                    error,
                    notes,
                    facts,
                    ..self.next_report(task, status, chunk)
                });
                return reports;
            }
            reports.push(Report { notes, ..self.next_report(task, Status::Running, chunk) });
            start = end;
        }
    }

    fn next_report(&mut self, task: TaskId, status: Status, output: &str) -> Report {
        let position = self.position as i64;
        self.position += output.len();
        self.seq += 1;
        let approval = self.approval.clone().filter(|_| !status.is_final());
        Report {
            position,
            output: output.to_owned(),
            approval,
            ..Report::new(task, self.seq, self.mark, status)
        }
    }
}

//! What a task has to say that is not in a report yet.

use std::{collections::VecDeque, mem::take, sync::Arc};

use longarm_protocol::{
    Approval, Code, Error, Fact, Note, Report, Status, TaskId, budget,
    tools::{Nothing, Progress, TaskOutput},
    wire::MAX_FRAME,
};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::artifacts::Artifacts;

/// Past the limit on output, this share of it is kept from the end.
const TAIL_SHARE: usize = 32;

/// The notes of one task, and the facts of one report, in bytes of JSON.
const MAX_NOTES: usize = 4 << 20;
const MAX_FACTS: usize = 1 << 20;

/// Of an error's message, or a runtime's name. Either may come from another program.
const MAX_TEXT_WEIGHT: usize = 64 << 10;

/// Room for those, the output, the approval and the artifacts' names, with every byte escaped.
const MAX_REST: usize = 2 << 20;

const MAX_DETAILS: usize = MAX_FRAME - MAX_NOTES - MAX_FACTS - MAX_REST;

#[derive(Serialize)]
struct Details<'a, T> {
    #[serde(flatten)]
    output: &'a T,
    #[serde(flatten)]
    progress: &'a Progress,
}

fn details_of(output: &impl Serialize, progress: &Progress) -> Option<Box<RawValue>> {
    to_raw_value(&Details { output, progress }).ok()
}

/// [`details_of`] an output whose type only the tool knows.
type WriteDetails = Box<dyn Fn(&Progress) -> Option<Box<RawValue>> + Send>;

#[derive(Default)]
pub struct Draft {
    pub mark: i64,
    pub details_changed: bool,
    pub approval: Option<Approval>,
    pub artifacts: Artifacts,
    write_details: Option<WriteDetails>,
    progress: Progress,
    facts: Vec<Fact>,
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
    /// Has the reports' details show `output`.
    pub fn report_on(&mut self, output: Arc<Mutex<impl TaskOutput>>) {
        self.write_details = Some(Box::new(move |progress| details_of(&*output.lock(), progress)));
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn edit_progress(&mut self) -> &mut Progress {
        self.details_changed = true;
        &mut self.progress
    }

    pub fn fact(&mut self, mut fact: Fact) {
        if let Fact::PeerOpened { agent, .. } = &mut fact {
            *agent = budget::brief(agent, MAX_TEXT_WEIGHT);
        }
        self.facts.push(fact);
    }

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
        self.notes_size = self.notes_size.saturating_add(size_in_list(&note));
        if self.notes_size <= MAX_NOTES {
            self.notes.push((self.output.len(), note));
        } else if !was_full {
            let title = "Further activity is not recorded: there was too much.";
            self.notes.push((self.output.len(), Note::new(title)));
        }
    }

    pub fn holds_a_full_report(&self) -> bool {
        self.output.len() >= Report::MAX_OUTPUT
    }

    /// Empties the draft into reports, the last of which has `status`. After a final one there are no more.
    pub fn reports(
        &mut self,
        task: TaskId,
        mut status: Status,
        mut error: Option<Error>,
    ) -> Vec<(Report, Artifacts)> {
        if self.ended {
            return Vec::new();
        }
        let mut artifacts = Artifacts::default();
        if status.is_final() {
            self.end();
            artifacts = take(&mut self.artifacts);
        }
        let mut details = self.changed_details();
        if details.take_if(|details| details.get().len() > MAX_DETAILS).is_some() {
            // So that the last report finds it too.
            self.details_changed = true;
            if status == Status::Completed {
                status = Status::Failed;
                error = Some(Code::TooLarge.because(format!(
                    "The work was done, but its result is over the limit of {MAX_DETAILS} bytes."
                )));
            }
        }

        let mut reports = self.reports_of_output(task);
        // Artifacts get a report without output, which leaves room to say that a gateway cannot fetch them.
        let mut last = reports.pop_if(|_| artifacts.is_empty()).unwrap_or_else(|| self.next_report(task, ""));
        let mut size_of_facts = 0;
        for fact in take(&mut self.facts) {
            let size = size_in_list(&fact);
            if size_of_facts + size > MAX_FACTS {
                reports.push(std::mem::replace(&mut last, self.next_report(task, "")));
                size_of_facts = 0;
            }
            size_of_facts += size;
            last.facts.push(fact);
        }
        let error = error.map(|error| error.brief(MAX_TEXT_WEIGHT));
        let earlier = reports.into_iter().map(|report| (report, Artifacts::default()));
        earlier.chain([(Report { status, details, error, ..last }, artifacts)]).collect()
    }

    fn end(&mut self) {
        (self.ended, self.approval) = (true, None);
        self.details_changed |= self.progress.phase.take().is_some();
        if let Some((mut tail, dropped)) = self.tail.take() {
            if dropped > 0 {
                self.output
                    .push_str(&format!("\n[{dropped} bytes left out here: the output was over the limit]\n"));
            }
            self.output.push_str(&String::from_utf8_lossy(tail.make_contiguous()));
        }
    }

    fn changed_details(&mut self) -> Option<Box<RawValue>> {
        match (take(&mut self.details_changed), &self.write_details) {
            (false, _) => None,
            (true, Some(write)) => write(&self.progress),
            (true, None) => details_of(&Nothing {}, &self.progress),
        }
    }

    /// A report's notes follow its output, so one ends wherever a note was made.
    fn reports_of_output(&mut self, task: TaskId) -> Vec<Report> {
        let (output, mut reports) = (take(&mut self.output), Vec::new());
        let (mut waiting, mut start) = (take(&mut self.notes).into_iter().peekable(), 0);
        while start < output.len() || waiting.peek().is_some() {
            let most = output.floor_char_boundary(start + Report::MAX_OUTPUT);
            let end = waiting.peek().map_or(most, |&(place, _)| most.min(place));
            let notes = std::iter::from_fn(|| waiting.next_if(|&(place, _)| place == end));
            let notes = notes.map(|(_, note)| note).collect();
            reports.push(Report { notes, ..self.next_report(task, &output[start..end]) });
            start = end;
        }
        reports
    }

    fn next_report(&mut self, task: TaskId, output: &str) -> Report {
        let position = self.position as i64;
        self.position += output.len();
        self.seq += 1;
        Report {
            position,
            output: output.to_owned(),
            approval: self.approval.clone(),
            ..Report::new(task, self.seq, self.mark, Status::Running)
        }
    }
}

/// In bytes of JSON, with its comma.
fn size_in_list(item: &impl Serialize) -> usize {
    serde_json::to_vec(item).map_or(0, |json| json.len()) + 1
}

#[cfg(test)]
mod tests {
    use longarm_protocol::{
        ApprovalId, Artifact, PeerId,
        frames::FromDevice,
        tools::{CommandRun, McpResult},
    };

    use super::*;

    const NO_LIMIT: usize = 32 << 20;

    fn reports(draft: &mut Draft, status: Status, error: Option<Error>) -> Vec<Report> {
        let reports = draft.reports(TaskId::generate(), status, error).into_iter();
        reports.map(|(report, artifacts)| Report { artifacts: artifacts.named(), ..report }).collect()
    }

    fn draft_with(output: impl TaskOutput) -> Draft {
        let mut draft = Draft { details_changed: true, ..Draft::default() };
        draft.report_on(Arc::new(Mutex::new(output)));
        draft
    }

    fn result_of(bytes: usize) -> McpResult {
        McpResult { structured_content: Some("x".repeat(bytes).into()), ..McpResult::default() }
    }

    #[test]
    fn details_are_one_flat_object_that_is_sent_when_it_changes() {
        let mut draft = draft_with(CommandRun { exit_code: Some(3), ..CommandRun::default() });
        draft.edit_progress().phase = Some("busy".into());
        let mut details =
            |status| reports(&mut draft, status, None).remove(0).details.map(|json| json.to_string());
        assert_eq!(details(Status::Running).unwrap(), r#"{"exit_code":3,"phase":"busy"}"#);
        assert_eq!(details(Status::Running), None);
        assert_eq!(details(Status::Completed).unwrap(), r#"{"exit_code":3}"#);
        assert!(reports(&mut draft, Status::Running, None).is_empty());
    }

    #[test]
    fn output_is_split_at_notes_and_between_characters() {
        let (mut draft, long) = (Draft::default(), "€".repeat(Report::MAX_OUTPUT / 2));
        draft.say("before", NO_LIMIT);
        draft.note(Note::new("note"));
        draft.say(&long, NO_LIMIT);
        let reports = reports(&mut draft, Status::Completed, None);
        let outline: Vec<_> =
            reports.iter().map(|it| (it.seq, it.position, it.notes.len(), it.status)).collect();
        assert_eq!(
            outline,
            [(1, 0, 1, Status::Running), (2, 6, 0, Status::Running), (3, 32_772, 0, Status::Completed)]
        );
        assert!(reports.iter().map(|report| &*report.output).collect::<String>() == format!("before{long}"));
    }

    #[test]
    fn output_over_the_limit_keeps_both_ends() {
        let mut draft = Draft::default();
        draft.say(&format!("{}end", "a".repeat(200)), 96);
        let expected =
            format!("{}\n[107 bytes left out here: the output was over the limit]\nend", "a".repeat(93));
        assert_eq!(reports(&mut draft, Status::Completed, None)[0].output, expected);
    }

    #[test]
    fn artifacts_wait_for_a_last_report_of_their_own() {
        let mut draft = Draft::default();
        draft.artifacts.add("image/png", vec![1]).unwrap();
        assert!(draft.artifacts.add("image/png", vec![0; Artifact::MAX_BYTES as usize]).is_err());
        assert!(reports(&mut draft, Status::Running, None)[0].artifacts.is_empty());
        draft.say("text", NO_LIMIT);
        let reports = reports(&mut draft, Status::Completed, None);
        let outline: Vec<_> =
            reports.iter().map(|report| (&*report.output, report.artifacts.len())).collect();
        assert_eq!(outline, [("text", 0), ("", 1)]);
    }

    #[test]
    fn a_result_that_no_frame_can_hold_fails_its_task() {
        let mut draft = draft_with(result_of(MAX_DETAILS));
        assert!(reports(&mut draft, Status::Running, None)[0].details.is_none());
        let last = reports(&mut draft, Status::Completed, None).remove(0);
        assert_eq!((last.status, last.error.unwrap().code), (Status::Failed, Code::TooLarge));
    }

    #[test]
    fn no_report_outgrows_a_frame() {
        let escaped = |bytes: usize| "\u{1}".repeat(bytes);
        let mut draft = draft_with(result_of(MAX_DETAILS - 100));
        draft.say(&escaped(Report::MAX_OUTPUT), NO_LIMIT);
        (0..100).for_each(|_| draft.note(Note::new(escaped(10_000))));
        let (summary, detail, always) = (escaped(600), escaped(64 << 10), Some(escaped(64 << 10)));
        draft.approval = Some(Approval {
            id: ApprovalId::generate(),
            summary,
            detail,
            always,
            workspace: None,
            options: None,
        });
        let opened = Fact::PeerOpened { id: PeerId::generate(), agent: escaped(1 << 20), workspace_id: None };
        (0..30).for_each(|_| draft.fact(opened.clone()));
        (0..20_000).for_each(|_| draft.fact(Fact::PeerClosed { id: PeerId::generate() }));

        let reports = reports(&mut draft, Status::Running, Some(Code::AgentFailed.because(escaped(4 << 20))));
        assert_eq!(reports.iter().map(|report| report.facts.len()).sum::<usize>(), 20_030);
        assert!(reports.last().unwrap().details.is_some());
        assert!(reports.into_iter().all(|report| size_in_list(&FromDevice::Report(report)) <= MAX_FRAME));
    }
}

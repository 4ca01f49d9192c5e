//! Turns a server's stream into phases, reasoning and an answer.

use std::convert::Infallible;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Event, Phase, conversation::Listener, habit::Habit, think_tags::ThinkTags};

pub struct Reply<'a> {
    habit: Habit,
    state: Mutex<(ThinkTags, Passer<'a>)>,
    undecided: Notify,
}

pub struct Heard {
    pub text: String,
    pub reasoning_bytes: usize,
    /// None until the model has said something.
    pub phase: Option<Phase>,
    /// What to expect of its next answer.
    pub habit: Habit,
}

struct Passer<'a> {
    heard: Heard,
    /// How much of the text is the answer for certain.
    settled: usize,
    on: Listener<'a>,
}

impl<'a> Reply<'a> {
    pub fn new(habit: Habit, on: Listener<'a>) -> Self {
        let heard = Heard { text: String::new(), reasoning_bytes: 0, phase: None, habit };
        let state = (ThinkTags::default(), Passer { heard, settled: 0, on });
        Self { habit, state: state.into(), undecided: Notify::new() }
    }

    pub fn hear(&self, event: Event<'_>) {
        let (tags, passer) = &mut *self.state.lock();
        match event {
            Event::Answer(text) => tags.push(text, &mut |event| passer.pass_on_split(event)),
            other => passer.pass_on(other),
        }
        match event {
            Event::Reasoning(text) => tags.note_reasoning(text),
            // The template opens the tag again after the tool's result.
            Event::ToolCall(_) if tags.found_lone_tag() => {
                *tags = ThinkTags::default();
                (passer.settled, passer.heard.habit) = (passer.heard.text.len(), Habit::StartsThinking);
            }
            Event::Answer(_) if tags.is_undecided() => {
                passer.enter(if passer.heard.habit.hold().is_some() {
                    Phase::Answering
                } else {
                    Phase::Thinking
                });
                self.undecided.notify_one();
            }
            _ => {}
        }
    }

    /// Lets the text stream once it has been kept back for as long as the model's habit calls for.
    pub async fn release_when_due(&self) -> Infallible {
        if let Some(hold) = self.habit.hold() {
            self.undecided.notified().await;
            tokio::time::sleep(hold).await;
            let (tags, passer) = &mut *self.state.lock();
            if passer.heard.habit != Habit::StartsThinking {
                tags.release(&mut |event| passer.pass_on_split(event));
            }
        }
        std::future::pending().await
    }

    /// `is_whole` says that the model ended the answer itself.
    pub fn finish(self, is_whole: bool) -> Heard {
        let (mut tags, mut passer) = self.state.into_inner();
        let may_be_thinking = !is_whole && passer.heard.habit == Habit::StartsThinking;
        tags.finish(may_be_thinking, &mut |event| passer.pass_on_split(event));
        if tags.found_lone_tag() {
            passer.heard.habit = Habit::StartsThinking;
        } else if is_whole {
            passer.heard.habit = passer.heard.habit.after_plain_answer();
        }
        passer.heard
    }
}

impl Passer<'_> {
    /// Reasoning comes before its answer, so what was taken for the answer until then was none.
    fn pass_on_split(&mut self, event: Event<'_>) {
        if let Event::Reasoning(_) = event {
            self.heard.text.truncate(self.settled);
        }
        self.pass_on(event);
    }

    fn pass_on(&mut self, event: Event<'_>) {
        match event {
            Event::Reasoning("") | Event::Answer("") => return,
            Event::Reasoning(text) => {
                self.heard.reasoning_bytes += text.len();
                self.enter(Phase::Thinking);
            }
            Event::Answer(text) => {
                self.heard.text.push_str(text);
                self.enter(Phase::Answering);
            }
            // A turn that has used a tool must not be tried again.
            Event::ToolCall(_) => self.enter(Phase::Thinking),
            Event::Phase(_) | Event::Progress(_) => {}
        }
        (self.on)(event);
    }

    fn enter(&mut self, phase: Phase) {
        if self.heard.phase.replace(phase) != Some(phase) {
            (self.on)(Event::Phase(phase));
        }
    }
}

//! Turns a server's stream into phases, reasoning and an answer.

use crate::{Event, Phase, conversation::Listener, think_tags::ThinkTags};

#[derive(Default)]
pub struct Reply {
    tags: ThinkTags,
    heard: Heard,
}

#[derive(Default)]
pub struct Heard {
    pub text: String,
    pub reasoning_bytes: usize,
    /// None until the model has said something.
    pub phase: Option<Phase>,
}

impl Reply {
    pub fn hear(&mut self, event: Event<'_>, on: Listener<'_>) {
        match event {
            Event::Answer(text) => self.tags.push(text, &mut |event| self.heard.pass_on(event, on)),
            other => self.heard.pass_on(other, on),
        }
    }

    pub fn finish(mut self, on: Listener<'_>) -> Heard {
        self.tags.finish(&mut |event| self.heard.pass_on(event, on));
        self.heard
    }
}

impl Heard {
    fn pass_on(&mut self, event: Event<'_>, on: Listener<'_>) {
        let phase = match event {
            Event::Reasoning("") | Event::Answer("") => return,
            Event::Reasoning(text) => {
                self.reasoning_bytes += text.len();
                Phase::Thinking
            }
            Event::Answer(text) => {
                self.text.push_str(text);
                Phase::Answering
            }
            // A turn that has used a tool must not be tried again.
            Event::ToolCall(_) => Phase::Thinking,
            Event::Phase(_) | Event::Progress(_) => return on(event),
        };
        if self.phase.replace(phase) != Some(phase) {
            on(Event::Phase(phase));
        }
        on(event);
    }
}

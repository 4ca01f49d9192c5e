//! Separates reasoning that a server leaves in the answer between `<think>` tags.

use crate::Event;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub struct ThinkTags {
    state: State,
    /// What may yet turn out to be a tag.
    held: String,
}

#[derive(Default, PartialEq)]
enum State {
    /// Only a tag at the very start counts: later ones are part of the answer.
    #[default]
    Start,
    Thinking,
    /// In the blank lines after the closing tag.
    Closed,
    Answering,
}

impl ThinkTags {
    pub fn push(&mut self, text: &str, emit: &mut impl FnMut(Event<'_>)) {
        self.held.push_str(text);
        if self.state == State::Start {
            let start = self.held.trim_start();
            if let Some(rest) = start.strip_prefix(OPEN) {
                (self.held, self.state) = (rest.to_owned(), State::Thinking);
            } else if !OPEN.starts_with(start) {
                self.state = State::Answering;
            }
        }
        if self.state == State::Thinking {
            if let Some((reasoning, rest)) = self.held.split_once(CLOSE) {
                emit(Event::Reasoning(reasoning));
                (self.held, self.state) = (rest.to_owned(), State::Closed);
            } else {
                let maybe_tag = self.held.rfind('<').filter(|&at| CLOSE.starts_with(&self.held[at..]));
                emit(Event::Reasoning(self.held.drain(..maybe_tag.unwrap_or(self.held.len())).as_str()));
            }
        }
        if self.state == State::Closed && !self.held.trim_start().is_empty() {
            (self.held, self.state) = (self.held.trim_start().to_owned(), State::Answering);
        }
        if self.state == State::Answering {
            emit(Event::Answer(self.held.drain(..).as_str()));
        }
    }

    pub fn finish(self, emit: &mut impl FnMut(Event<'_>)) {
        match self.state {
            State::Start => emit(Event::Answer(&self.held)),
            State::Thinking => emit(Event::Reasoning(&self.held)),
            State::Closed | State::Answering => {}
        }
    }
}

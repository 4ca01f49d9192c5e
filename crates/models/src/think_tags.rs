//! Separates reasoning that a server leaves in the answer: between `<think>` tags, or before a lone closing one.

use crate::Event;

pub const OPEN: &str = "<think>";
pub const CLOSE: &str = "</think>";

const QUOTES: [char; 3] = ['`', '"', '\''];
const SENTENCE_ENDS: [char; 6] = ['.', '!', '?', '…', '。', '\n'];

#[derive(Default)]
pub struct ThinkTags {
    state: State,
    /// What may yet turn out to be a tag, or reasoning.
    held: String,
    /// How much of `held` has no lone closing tag.
    searched: usize,
    /// How much of `held` has gone out as the answer, once it is released.
    shown: Option<usize>,
    /// The reasoning that the server has set apart itself. Some leave it in the answer as well.
    set_apart: String,
    found_lone_tag: bool,
}

#[derive(Default, PartialEq)]
enum State {
    /// Only an opening tag at the very start counts: later ones are part of the answer.
    #[default]
    Start,
    /// The answer, unless a lone closing tag follows.
    Undecided,
    Thinking,
    /// In the blank lines after the closing tag.
    Closed,
    Answering,
}

impl ThinkTags {
    pub fn note_reasoning(&mut self, text: &str) {
        self.set_apart.push_str(text);
    }

    pub fn is_undecided(&self) -> bool {
        self.state == State::Undecided && self.set_apart.is_empty()
    }

    pub fn found_lone_tag(&self) -> bool {
        self.found_lone_tag
    }

    /// Stops keeping undecided text back. If a lone tag does follow, that text is emitted again as reasoning.
    pub fn release(&mut self, emit: &mut impl FnMut(Event<'_>)) {
        self.shown.get_or_insert(0);
        self.push("", emit);
    }

    pub fn push(&mut self, text: &str, emit: &mut impl FnMut(Event<'_>)) {
        self.held.push_str(text);
        self.advance(false, emit);
    }

    /// `may_be_thinking` says that undecided text is reasoning that was cut short.
    pub fn finish(&mut self, may_be_thinking: bool, emit: &mut impl FnMut(Event<'_>)) {
        self.advance(true, emit);
        match self.state {
            State::Undecided if may_be_thinking => self.emit_reasoning(self.held.len(), emit),
            State::Start => emit(Event::Answer(&self.held)),
            State::Undecided => self.show(self.held.len(), emit),
            State::Thinking => self.emit_reasoning(self.held.len(), emit),
            State::Closed | State::Answering => {}
        }
    }

    fn advance(&mut self, is_last: bool, emit: &mut impl FnMut(Event<'_>)) {
        if self.state == State::Start {
            let start = self.held.trim_start();
            if let Some(rest) = start.strip_prefix(OPEN) {
                (self.held, self.state) = (rest.to_owned(), State::Thinking);
            } else if !OPEN.starts_with(start) {
                self.state = State::Undecided;
            }
        }
        if self.is_undecided() {
            self.look_for_lone_tag(is_last, emit);
        } else if self.state == State::Undecided {
            self.skip_repeated_reasoning(emit);
        }
        if self.state == State::Thinking {
            match self.held.find(CLOSE) {
                Some(at) => self.close(at, emit),
                None => self.emit_reasoning(start_of_partial_tag(&self.held), emit),
            }
        }
        if self.state == State::Closed && !self.held.trim_start().is_empty() {
            (self.held, self.state) = (self.held.trim_start().to_owned(), State::Answering);
        }
        if self.state == State::Answering {
            emit(Event::Answer(self.held.drain(..).as_str()));
        }
    }

    fn look_for_lone_tag(&mut self, is_last: bool, emit: &mut impl FnMut(Event<'_>)) {
        while let Some(at) = self.held[self.searched..].find(CLOSE).map(|at| self.searched + at) {
            let end = at + CLOSE.len();
            let next = self.held[end..].chars().next();
            if next.is_none() && !is_last {
                return;
            }
            if !is_mention(&self.held[..at], next) {
                if self.shown.is_some() {
                    // The reasoning is out, and only the tag can still set it off from the answer.
                    self.show(end, emit);
                    emit(Event::Answer("\n\n"));
                }
                self.found_lone_tag = true;
                return self.close(at, emit);
            }
            self.searched = end;
        }
        self.searched += start_of_partial_tag(&self.held[self.searched..]);
        if self.shown.is_some() {
            self.show(self.held.len(), emit);
        }
    }

    fn skip_repeated_reasoning(&mut self, emit: &mut impl FnMut(Event<'_>)) {
        let (text, reasoning) = (self.held.trim_start(), self.set_apart.trim());
        let rest = text.strip_prefix(reasoning).unwrap_or(text).trim_start();
        if rest.starts_with(CLOSE) {
            self.close(self.held.len() - rest.len(), emit);
        } else if !reasoning.starts_with(text) && !CLOSE.starts_with(rest) {
            self.held.drain(..self.shown.unwrap_or(0));
            self.state = State::Answering;
        }
    }

    fn show(&mut self, end: usize, emit: &mut impl FnMut(Event<'_>)) {
        emit(Event::Answer(&self.held[self.shown.replace(end).unwrap_or(0)..end]));
    }

    fn close(&mut self, tag: usize, emit: &mut impl FnMut(Event<'_>)) {
        self.emit_reasoning(tag, emit);
        self.held.drain(..CLOSE.len());
        self.state = State::Closed;
    }

    fn emit_reasoning(&mut self, end: usize, emit: &mut impl FnMut(Event<'_>)) {
        let reasoning = self.held.drain(..end);
        if self.set_apart.is_empty() {
            emit(Event::Reasoning(reasoning.as_str()));
        }
    }
}

/// Where the end of `text` may be the start of a closing tag, or else its length.
fn start_of_partial_tag(text: &str) -> usize {
    text.rfind('<').filter(|&at| CLOSE.starts_with(&text[at..])).unwrap_or(text.len())
}

/// Whether a closing tag between `before` and `next` is one that the text talks about.
fn is_mention(before: &str, next: Option<char>) -> bool {
    let is_odd = |text: &str, mark: &str| text.matches(mark).count() % 2 == 1;
    let line = before.rsplit('\n').next().unwrap_or_default();
    let fences = before.lines().filter(|line| line.trim_start().starts_with("```")).count();
    let in_code = fences % 2 == 1 || !line.contains("```") && is_odd(line, "`");
    let is_quoted = next.is_some_and(|next| QUOTES.contains(&next) && before.ends_with(next));
    let since_last = before.rsplit(CLOSE).next().unwrap_or_default();
    let is_paired =
        since_last.split(OPEN).skip(1).any(|rest| !rest.starts_with(QUOTES) && !rest.starts_with(' '));
    let in_sentence = before.ends_with([' ', '('])
        && !before.trim_end_matches(' ').ends_with(SENTENCE_ENDS)
        && !before.trim().is_empty()
        && next.is_none_or(|next| next != '\n' && !next.is_alphanumeric());
    in_code || is_quoted || is_paired || in_sentence
}

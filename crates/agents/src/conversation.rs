//! One conversation, held by one agent process.

use std::{
    collections::VecDeque,
    pin::pin,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use longarm_machine::attachments::{Image, Text};
use longarm_protocol::{
    Result, refuse,
    tools::{EarlierTurn, Usage},
};
use serde::Serialize;

use crate::{
    Event, Runtime, Turn,
    acp::Message,
    listener::{Listener, Unanswered},
    opening::Terms,
    slash,
};

/// The most messages that one look at an idle agent reads. An agent that never falls silent is replaced.
const MAX_IDLE_MESSAGES: usize = 10_000;

/// An agent's own timer may run this late.
const WAKE_UP_SLACK: Duration = Duration::from_secs(120);

/// Dropping it kills the agent and all that it started.
pub struct Conversation {
    pub(crate) runtime: Runtime,
    /// Empty until the agent has given one.
    pub(crate) id: String,
    pub(crate) terms: Terms,
    pub(crate) listener: Listener,
    /// The request of the prompt that has not ended.
    pub(crate) prompt: Option<u64>,
    /// Signs of work that no turn has followed yet.
    pub(crate) unseen: VecDeque<Event>,
    pub(crate) earlier_turns: Vec<EarlierTurn>,
    pub(crate) is_released: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Prompt<'a> {
    pub message: &'a str,
    /// The message is from a [`crate::Slash::Command`].
    pub is_command: bool,
    pub files: &'a [Text],
    pub images: &'a [Image],
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Block<'a> {
    Text { text: &'a str },
    Image { mime_type: &'a str, data: &'a str },
}

impl Conversation {
    pub(crate) fn new(runtime: Runtime, id: String, terms: Terms) -> Self {
        let (listener, unseen, earlier_turns) = Default::default();
        Self { runtime, id, terms, listener, prompt: None, unseen, earlier_turns, is_released: false }
    }

    /// The agent's own id for it. Agents keep a conversation only once it has had a prompt.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether it outlives this process.
    pub fn can_be_reopened(&self) -> bool {
        self.runtime.reopening_method(false).is_some()
    }

    /// Whether it can take a turn. If not, drop it and reopen the conversation.
    pub fn is_ready(&mut self) -> bool {
        self.has_gone_on(Waker::noop());
        self.prompt.is_none() && !self.runtime.connection.is_broken()
    }

    /// Whether it has begun work that nobody asked for. If not, `waker` is woken when it says more.
    pub fn has_gone_on(&mut self, waker: &Waker) -> bool {
        for _ in 0..MAX_IDLE_MESSAGES {
            if !self.unseen.is_empty() {
                return true;
            }
            // Unconstrained, or tokio's fairness would report a full pipe as empty.
            let polled = pin!(tokio::task::unconstrained(self.runtime.receive()))
                .poll(&mut Context::from_waker(waker));
            let Poll::Ready(Some(message)) = polled else { return false };
            self.hear_while_idle(message);
        }
        self.runtime.connection.blame("never fell silent".into());
        false
    }

    /// The commands that it has left running.
    pub fn background(&self) -> Vec<String> {
        self.listener.background()
    }

    /// Whether it has set a time at which it will go on.
    pub fn will_wake(&self) -> bool {
        self.listener.wakes_at.is_some_and(|time| Instant::now() < time + WAKE_UP_SLACK)
    }

    /// Whether it works by itself.
    pub fn is_going_on(&self) -> bool {
        !self.unseen.is_empty()
            || self.listener.is_working == Some(true)
            || self.listener.has_running_subagents()
    }

    /// What it has used since this was last called.
    pub fn take_usage(&mut self) -> Option<Usage> {
        self.listener.meter.read()
    }

    /// The command that carries it on in a terminal.
    pub fn resume_command(&self) -> Option<String> {
        let (command, folder) = (self.runtime.profile.resume_command?, self.terms.folder());
        Some(format!(
            "cd {} && {command} {}",
            shlex::try_quote(folder).ok()?,
            shlex::try_quote(&self.id).ok()?
        ))
    }

    /// Starts a turn, after [`Self::is_ready`]. The prompt goes out as the turn is pulled. The turn takes in any work
    /// that the agent has begun by itself.
    pub fn send(&mut self, prompt: &Prompt) -> Result<Turn<'_>> {
        if !prompt.images.is_empty() && !self.runtime.can("/promptCapabilities/image") {
            refuse!(
                InvalidArgument,
                "The agent {} takes no images. Send it without them.",
                self.runtime.name
            );
        }
        self.write_prompt(prompt);
        Ok(Turn::new(self))
    }

    /// Follows the work that [`Self::has_gone_on`] told of.
    pub fn follow(&mut self) -> Turn<'_> {
        Turn::new(self)
    }

    /// Lets the agent save and leave, and returns once nothing of it is left.
    pub async fn close(self) {
        self.runtime.close().await;
    }

    pub(crate) fn write_prompt(&mut self, prompt: &Prompt) {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            session_id: &'a str,
            prompt: Vec<Block<'a>>,
        }
        let message = if prompt.is_command { prompt.message.into() } else { slash::as_text(prompt.message) };
        let files: Vec<_> = prompt
            .files
            .iter()
            .map(|file| format!("Attached file {}:\n{}", file.path.display(), file.text))
            .collect();
        let blocks = std::iter::once(&*message)
            .chain(files.iter().map(String::as_str))
            .map(|text| Block::Text { text })
            .chain(
                prompt
                    .images
                    .iter()
                    .map(|image| Block::Image { mime_type: image.mime_type, data: &image.base64 }),
            );
        let params = Params { session_id: &self.id, prompt: blocks.collect() };
        // Text has room to spare, for its escapes.
        let size = |block: &Block| match block {
            Block::Text { text } => 2 * text.len() + 256,
            Block::Image { data, .. } => data.len() + 256,
        };
        self.runtime.connection.reserve(params.prompt.iter().map(size).sum());
        self.prompt = Some(self.runtime.connection.request("session/prompt", params));
        (self.listener.is_marked_failed, self.listener.answering_model) = (false, None);
    }

    pub(crate) async fn hear_until(&mut self, is_done: fn(&Listener) -> bool) {
        while !is_done(&self.listener)
            && self.unseen.is_empty()
            && let Some(message) = self.runtime.receive().await
        {
            self.hear_while_idle(message);
        }
    }

    fn hear_while_idle(&mut self, message: Message) {
        let event = self.hear(message).filter(Event::is_work);
        self.unseen.extend(event);
    }

    /// For any message but an awaited response.
    pub(crate) fn hear(&mut self, message: Message) -> Option<Event> {
        match message {
            Message::Update { session, update } if session == self.id => self.listener.own_update(*update),
            Message::Update { session, update } => self.listener.subagents_update(&session, *update),
            Message::Request { id, wish } => Some(self.listener.request(id, wish)),
            Message::News { method, params } if method == "$/cancel_request" => {
                let id = params["requestId"].to_string();
                self.withdraw(|request| request.id.get() == id);
                None
            }
            Message::News { method, params } => self.listener.news(&method, &params),
            Message::Oversized => {
                self.runtime.connection.blame_oversized();
                None
            }
            Message::Response { .. } => None,
        }
    }

    pub(crate) fn withdraw(&mut self, fits: impl Fn(&Unanswered) -> bool) {
        for request in self.listener.unanswered.extract_if(.., |request| fits(request)) {
            request.withdrawn.cancel();
            self.runtime.connection.respond(&request.id, request.withdrawal);
        }
    }
}

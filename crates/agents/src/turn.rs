//! A stretch of an agent's work: a prompt and all that follows from it, or what it does by itself.

use std::time::Duration;

use longarm_machine::time_limit::within;
use longarm_protocol::{Result, refuse, tools::Delivery};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::{
    Conversation, Event, Prompt, Reply, Request, Stop,
    acp::{Message, messages::Refusal},
    slash,
};

const CANCEL_GRACE: Duration = Duration::from_secs(3);

/// Work that no prompt awaits is over after this long a pause, for an agent that says when it is idle and for another.
const PAUSE_WHEN_IDLE: Duration = Duration::from_millis(300);
const PAUSE_UNTOLD: Duration = Duration::from_secs(2);

/// An agent cannot be steered in the first and last moments of a turn.
const STEER_AGAIN_AFTER: Duration = Duration::from_millis(100);

/// If it is dropped while a prompt is open, the conversation is no longer ready.
pub struct Turn<'a> {
    conversation: &'a mut Conversation,
    steer: Option<Steer>,
    stop: Stop,
    last_work: Instant,
}

/// Words that have yet to reach the agent.
struct Steer {
    text: String,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// As this request.
    Offered(u64),
    OfferAgain(Instant),
    /// They are the next prompt, once the open one has ended.
    Interrupting,
}

impl<'a> Turn<'a> {
    pub(crate) fn new(conversation: &'a mut Conversation) -> Self {
        (conversation.listener.speech, conversation.listener.ran_a_command) = Default::default();
        Self { conversation, steer: None, stop: Stop::Finished, last_work: Instant::now() }
    }

    /// Waits for the next event. [`Event::End`] or an error is the last. Cancel safe.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.conversation.unseen.pop_front().or_else(|| self.steer_by_prompt()) {
                return Ok(event);
            }
            let (alarm, runtime) = (self.alarm(), &mut self.conversation.runtime);
            let message = match alarm {
                Some(alarm) => timeout_at(alarm, runtime.receive()).await,
                None => Ok(runtime.receive().await),
            };
            let event = match message {
                Ok(Some(Message::Response { id, outcome })) => self.response(id, outcome)?,
                Ok(Some(message)) => {
                    let was_busy = self.is_busy();
                    let event = self.conversation.hear(message);
                    if was_busy || event.as_ref().is_some_and(Event::is_work) {
                        self.last_work = Instant::now();
                    }
                    event
                }
                Ok(None) => {
                    let mend = "Its work may be half done. Send a message to have it check and go on.";
                    return Err(runtime.failure(mend).await);
                }
                Err(_) => match self.steer.take() {
                    Some(Steer { text, .. }) => (self.steer(text), None).1,
                    None => Some(self.end()?),
                },
            };
            if let Some(event) = event {
                return Ok(event);
            }
        }
    }

    pub fn reply(&mut self, request: &Request, reply: Reply) {
        let unanswered = &mut self.conversation.listener.unanswered;
        if let Some(place) = unanswered.iter().position(|open| open.id.get() == request.id.get()) {
            unanswered.remove(place);
            self.conversation.runtime.connection.respond(&request.id, request.result(reply));
            self.last_work = Instant::now();
        }
    }

    /// Whether earlier words have been heard, so that it can take more.
    pub fn is_listening(&self) -> bool {
        self.steer.is_none()
    }

    /// Gives the agent these words in the middle of its work. [`Event::Heard`] follows.
    pub fn steer(&mut self, text: String) {
        let Conversation { runtime, id, .. } = &mut *self.conversation;
        if !runtime.can_be_steered() {
            return self.interrupt(text);
        }
        let params = json!({
            "sessionId": id, "prompt": [{ "type": "text", "text": slash::as_text(&text) }],
            "_meta": { "steering": { "idleBehavior": "promptRequired" } },
        });
        self.steer = Some(Steer {
            text,
            stage: Stage::Offered(runtime.connection.request("_session/steering", params)),
        });
    }

    /// Stops its work, and gives it these words as its next prompt.
    pub fn interrupt(&mut self, text: String) {
        let earlier = self.steer.take().map(|steer| steer.text + "\n\n").unwrap_or_default();
        self.steer = Some(Steer { text: earlier + &text, stage: Stage::Interrupting });
        self.tell_to_stop();
    }

    /// Whether another turn could take over from here.
    pub fn can_be_left(&self) -> bool {
        self.conversation.prompt.is_none()
            && self.steer.is_none()
            && self.conversation.listener.unanswered.is_empty()
    }

    /// Returns once the work has stopped, which may take the agent's process with it.
    pub async fn cancel(mut self) {
        let is_unprompted = self.conversation.prompt.is_none();
        if is_unprompted && self.can_be_left() && !self.is_busy() {
            return;
        }
        // Codex presents a command such as `tail -f` as reading a file.
        let had_open_calls = !self.conversation.listener.calls.is_empty();
        self.steer = None;
        self.tell_to_stop();
        let winding_down = async {
            while !matches!(self.next().await, Ok(Event::End(_)) | Err(_)) {
                self.conversation.withdraw(|_| true);
            }
        };
        let has_stopped = within(CANCEL_GRACE, winding_down).await.is_ok();
        if !has_stopped {
            self.conversation.runtime.connection.blame("ignored a cancel".to_owned());
        }
        // An agent's word does not cover its commands: Codex leaves them running, and any agent's can
        // go to the background. Ending the tree does, and the next turn reopens the conversation.
        let may_go_on = had_open_calls || is_unprompted || self.conversation.listener.ran_a_command;
        if !has_stopped || may_go_on && self.conversation.can_be_reopened() {
            self.conversation.runtime.connection.close().await;
        }
    }

    fn tell_to_stop(&mut self) {
        let Conversation { runtime, id, .. } = &mut *self.conversation;
        runtime.connection.notify("session/cancel", json!({ "sessionId": id }));
        self.conversation.withdraw(|_| true);
    }

    fn is_busy(&self) -> bool {
        let listener = &self.conversation.listener;
        listener.has_running_subagents()
            || listener.is_working.unwrap_or_else(|| listener.calls.any_in_front())
    }

    /// When to steer again, or else to take the work for ended.
    fn alarm(&self) -> Option<Instant> {
        if let Some(Steer { stage: Stage::OfferAgain(time), .. }) = self.steer {
            return Some(time);
        }
        let pause =
            if self.conversation.listener.is_working.is_some() { PAUSE_WHEN_IDLE } else { PAUSE_UNTOLD };
        (self.can_be_left() && !self.is_busy()).then(|| self.last_work + pause)
    }

    fn steer_by_prompt(&mut self) -> Option<Event> {
        let is_free = self.conversation.prompt.is_none();
        let steer = self.steer.take_if(|steer| is_free && !matches!(steer.stage, Stage::Offered(_)))?;
        self.conversation.listener.speech.interrupted = true;
        self.conversation.write_prompt(&Prompt { message: &steer.text, ..Prompt::default() });
        Some(Event::Heard(if steer.stage == Stage::Interrupting {
            Delivery::Interrupted
        } else {
            Delivery::Steered
        }))
    }

    fn response(&mut self, id: u64, outcome: Result<Value, Refusal>) -> Result<Option<Event>> {
        self.last_work = Instant::now();
        if let Some(Steer { text, .. }) = self.steer.take_if(|steer| steer.stage == Stage::Offered(id)) {
            match outcome {
                Ok(result) if result["outcome"] != "promptRequired" => {
                    return Ok(Some(Event::Heard(Delivery::Steered)));
                }
                Ok(_) => {
                    self.steer =
                        Some(Steer { text, stage: Stage::OfferAgain(self.last_work + STEER_AGAIN_AFTER) })
                }
                Err(_) => self.interrupt(text),
            }
            return Ok(None);
        }
        let conversation = &mut *self.conversation;
        if conversation.prompt.take_if(|prompt| *prompt == id).is_none() {
            return Ok(None);
        }
        let result = match outcome {
            Ok(result) => result,
            // Some agents take a cancel for an error.
            Err(_) if self.steer.as_ref().is_some_and(|steer| steer.stage == Stage::Interrupting) => {
                return Ok(None);
            }
            Err(refusal) => {
                conversation.withdraw(|_| true);
                conversation.listener.calls.end_turn();
                return Err(conversation.runtime.explain(
                    "in its turn",
                    &refusal,
                    conversation.listener.meter.resets_at,
                ));
            }
        };
        conversation.listener.prompt_ended(&result);
        self.stop = Stop::of(&result);
        if conversation.listener.has_running_subagents() {
            return Ok(None);
        }
        conversation.withdraw(|request| !request.is_form);
        if self.can_be_left() { self.end().map(Some) } else { Ok(None) }
    }

    fn end(&mut self) -> Result<Event> {
        let Conversation { listener, runtime, .. } = &mut *self.conversation;
        listener.calls.end_turn();
        if std::mem::take(&mut listener.is_marked_failed) {
            if listener.meter.resets_at.is_some() {
                return Err(
                    runtime.at_limit(listener.meter.resets_at, "The end of its output has its words.")
                );
            }
            refuse!(
                AgentFailed,
                "The agent {} failed in its turn. The end of its output says why.",
                runtime.name
            );
        }
        Ok(Event::End(self.stop))
    }
}

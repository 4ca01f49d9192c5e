//! One answer from a model. Either it read the whole prompt, or the turn fails.

use std::sync::Arc;

use longarm_protocol::{Code, Error, Result, refuse};

use crate::{
    Answer, Counted, Cut, Event, Kind, Message, Model, Phase, Prompt, Purpose, Reload, Role, Server,
    Settings,
    api::{Completion, Fault, Outcome, Usage, llama_server, lm_studio, ollama},
    conversation::Listener,
    reply::{Heard, Reply},
    residence::{FIXED_CONTEXT, Lease},
};

/// The room that a reload leaves for an answer with no cap.
const ROOM_TO_ANSWER: u32 = 1024;

enum Failure {
    /// The prompt does not fit, and nothing has been streamed.
    Overflow {
        needed: u32,
        exact: bool,
    },
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Server {
    /// Refuses settings that this server or model cannot honour.
    pub fn check(&self, model: &Model, settings: &Settings) -> Result<()> {
        model.check_purpose(Purpose::Chat)?;
        model.check_settings(settings)?;
        if !settings.integrations.is_empty() && self.kind() != Some(Kind::LmStudio) {
            refuse!(InvalidArgument, "Only LM Studio has integrations. Leave them out for {self}.");
        }
        match settings.integrations.iter().find(|name| !self.address.integrations.contains(name)) {
            Some(name) => refuse!(
                NotAllowed,
                "The computer's owner has not allowed the integration {name}. They can run: longarm device \
                 model-server add {} --integration {name}",
                self.address.base()
            ),
            None => Ok(()),
        }
    }

    pub async fn chat(self: &Arc<Self>, key: &str, prompt: Prompt<'_>, on: Listener<'_>) -> Result<Answer> {
        let mut context_length = prompt.settings.context_length;
        let (mut reloaded, mut too_small) = (false, 0);
        loop {
            let check = |model: &Model| {
                model.check_images(prompt.messages.iter().any(|message| !message.images.is_empty()))?;
                // A session remembers the context that it had, which RoPE scaling can put above the model's maximum.
                self.check(model, &Settings { context_length: None, ..prompt.settings.clone() })
            };
            let reload = prompt.reload == Reload::Asked || too_small > 0;
            let lease = self.lease(key, context_length, reload, check, on).await?;
            reloaded |= lease.reloaded;
            let (needed, exact) = match self.attempt(&lease, prompt, on).await {
                Ok(answer) => return Ok(Answer { reloaded, ..answer }),
                Err(Failure::Other(error)) => return Err(error),
                Err(Failure::Overflow { needed, exact }) => (needed, exact),
            };
            let size = lease.instance.context_length;
            let most = lease.model.max_context_length.unwrap_or(u32::MAX);
            // An estimate may be well above the truth, so only a hopeless one rules out a reload.
            let hopeless = if exact { needed >= most } else { needed / 2 >= most };
            let can_grow = lease.kind != Kind::LlamaServer && too_small < size && size < most && !hopeless;
            if prompt.reload == Reload::Never || !can_grow {
                let reload = match lease.kind {
                    Kind::LlamaServer => FIXED_CONTEXT,
                    _ if can_grow => {
                        "Or call again with reload: true to load the model with a larger context"
                    }
                    _ => "A reload cannot help: the model gets no context that large",
                };
                let about = if exact { "" } else { "about " };
                refuse!(
                    ContextOverflow,
                    "The prompt needs {about}{needed} tokens, and {key} is loaded with a context of {size}. Nothing \
                     was cut. Send less, or shorten a session's history with session_compact. {reload}."
                );
            }
            let wanted = needed.saturating_add(prompt.settings.max_output_tokens.unwrap_or(ROOM_TO_ANSWER));
            context_length = Some(wanted.checked_next_power_of_two().unwrap_or(most).min(most));
            too_small = size;
        }
    }

    async fn attempt(&self, lease: &Lease, prompt: Prompt<'_>, on: Listener<'_>) -> Result<Answer, Failure> {
        let (key, size) = (&lease.model.key, lease.instance.context_length);
        on(Event::Phase(Phase::ReadingPrompt));
        let mut settings = prompt.settings.clone();
        let overflow = || Failure::Overflow { needed: prompt.likely_tokens().max(size + 1), exact: false };
        if lease.kind == Kind::LmStudio {
            // It may drop the middle of a prompt, or roll the context under a long answer, and say nothing.
            let room = size - self.measure(lease, prompt).await?;
            settings.max_output_tokens = Some(settings.max_output_tokens.map_or(room, |cap| cap.min(room)));
        }

        let habit = self.habit(lease, &settings).await;
        let reply = Reply::new(habit, on);
        let completion =
            Completion { instance: &lease.instance, messages: prompt.messages, settings: &settings };
        let mut hear = |event: Event<'_>| reply.hear(event);
        let outcome = tokio::select! {
            biased;
            outcome = self.complete(lease.kind, completion, &mut hear) => outcome,
            never = reply.release_when_due() => match never {},
        };
        let is_whole = outcome.as_ref().is_ok_and(|usage| !usage.cut);
        let Heard { text, reasoning_bytes, phase, habit } = reply.finish(is_whole);
        self.habits.learn(key, &settings, habit);
        let Usage { prompt_tokens, output_tokens, cut } = match outcome {
            Ok(usage) => usage,
            Err(Fault::Refused { prompt_tokens: Some(needed), .. }) => {
                return Err(Failure::Overflow { needed, exact: true });
            }
            Err(fault) if fault.is_overflow() && phase.is_none() => return Err(overflow()),
            Err(fault) => return Err(self.explain(fault).into()),
        };

        let used = prompt_tokens.saturating_add(output_tokens);
        let read_too_little = lease.kind != Kind::LlamaServer
            && prompt_tokens < prompt.fewest_tokens()
            && prompt.most_tokens() > size;
        // Ollama counts one token past a full context.
        if read_too_little || used > size + 1 {
            return Err(match phase {
                None => overflow(),
                Some(_) => Failure::Other(Code::ContextOverflow.because(format!(
                    "{self} dropped part of the conversation to fit a context of {size} tokens; about {} were needed. \
                     Disregard the answer. Call session_compact, or reload the model with a larger context_length.",
                    prompt.likely_tokens().max(used)
                ))),
            });
        }
        let capped = prompt.settings.max_output_tokens.is_some_and(|cap| output_tokens >= cap);
        let cut = cut.then_some(if capped { Cut::MaxOutputTokens } else { Cut::ContextFull });
        if text.trim().is_empty() {
            return Err(Failure::Other(empty(key, cut, size)));
        }
        let share = text.len() as f64 / (text.len() + reasoning_bytes) as f64;
        let tokens = prompt_tokens + (f64::from(output_tokens) * share) as u32;
        // With integrations the count includes tool results, which are not kept.
        let counted = match settings.integrations[..] {
            [] => Counted { messages: prompt.messages.len() + 1, tokens },
            _ => Counted::default(),
        };
        Ok(Answer { text, used, size, counted, cut, reloaded: false })
    }

    /// The prompt's tokens, if it fits. Where an estimate is too close to call, the server counts them.
    async fn measure(&self, lease: &Lease, prompt: Prompt<'_>) -> Result<u32, Failure> {
        let (size, likely) = (lease.instance.context_length, prompt.likely_tokens());
        if likely / 3 >= size {
            return Err(Failure::Overflow { needed: likely, exact: false });
        }
        if prompt.most_tokens() < size {
            return Ok(likely.min(size - 1));
        }
        // There is no route that counts, so each piece is sent for one token of answer. No piece can overflow.
        let settings = Settings { max_output_tokens: Some(1), ..Settings::default() };
        let count = async |message: Message| {
            let completion =
                Completion { instance: &lease.instance, messages: &[message], settings: &settings };
            self.explained(self.complete(lease.kind, completion, &mut |_| {}).await)
                .map(|usage| usage.prompt_tokens)
        };
        let template = count(Message::new(Role::User, ".")).await?;
        let piece_bytes = size.saturating_sub(template + 1).max(4) as usize;
        let mut needed = prompt.counted.tokens;
        for message in prompt.fresh() {
            needed += template;
            let mut rest = message.text.as_str();
            while !rest.is_empty() {
                let piece;
                (piece, rest) = rest.split_at(rest.floor_char_boundary(piece_bytes));
                needed += (count(Message::new(Role::User, piece)).await? + 1).saturating_sub(template);
            }
            for image in &message.images {
                let alone = Message { images: vec![image.clone()], ..Message::new(Role::User, ".") };
                needed += count(alone).await?.saturating_sub(template);
            }
        }
        if needed < size { Ok(needed) } else { Err(Failure::Overflow { needed, exact: false }) }
    }

    async fn complete(&self, kind: Kind, completion: Completion<'_>, on: Listener<'_>) -> Outcome<Usage> {
        match kind {
            Kind::LmStudio => lm_studio::chat(&self.endpoint, completion, on).await,
            Kind::Ollama => ollama::chat(&self.endpoint, completion, on).await,
            Kind::LlamaServer => llama_server::chat(&self.endpoint, completion, on).await,
        }
    }
}

fn empty(key: &str, cut: Option<Cut>, size: u32) -> Error {
    match cut {
        Some(Cut::MaxOutputTokens) => Code::ModelFailed
            .because(format!("{key} used up max_output_tokens before it answered. Raise it, or lower reasoning.")),
        Some(Cut::ContextFull) => Code::ContextOverflow.because(format!(
            "{key} filled its context of {size} tokens before it answered. Call session_compact, or reload it with a \
             larger context_length."
        )),
        None => Code::ModelFailed.because(format!("{key} gave an empty answer. Try again, or try another model.")),
    }
}

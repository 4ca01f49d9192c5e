//! Summarises a conversation, even one that no longer fits the model's context.

use std::sync::Arc;

use longarm_protocol::{Code, Result};

use crate::{
    Answer, Counted, Event, Message, Prompt, Reasoning, Reload, Role, Server, Settings,
    conversation::Listener, tokens,
};

const LONGEST_SUMMARY: u32 = 2048;
const SHORTEST_PIECE: usize = 64;

impl Server {
    /// Reads the conversation in pieces that fit, carrying the summary from each to the next.
    pub async fn summarise(
        self: &Arc<Self>,
        key: &str,
        messages: &[Message],
        instructions: Option<&str>,
        settings: &Settings,
        on: Listener<'_>,
    ) -> Result<Answer> {
        let lease = self.lease(key, settings.context_length, false, |_| Ok(()), on).await?;
        let size = lease.instance.context_length;
        // Reasoning would spend the room that the summary needs.
        let allowed = lease.model.reasoning.as_deref().unwrap_or(&[Reasoning::Off]);
        let reasoning = [Reasoning::Off, Reasoning::Low].into_iter().find(|least| allowed.contains(least));
        let must_reason = !allowed.is_empty() && reasoning != Some(Reasoning::Off);
        drop(lease);
        let length = (size / 6).min(LONGEST_SUMMARY);
        let settings = Settings {
            context_length: Some(size),
            temperature: Some(0.2),
            max_output_tokens: (!must_reason).then_some(length),
            reasoning,
            integrations: Vec::new(),
        };

        let transcript = Message::transcript(messages);
        let bytes_per_token = transcript.len() as f64 / f64::from(tokens::likely(&transcript).max(1));
        let mut piece_bytes = ((f64::from(size / 2) * bytes_per_token) as usize).max(SHORTEST_PIECE);
        let (mut rest, mut summary) = (transcript.as_str(), String::new());
        loop {
            let (piece, later) = rest.split_at(rest.floor_char_boundary(piece_bytes));
            let messages = [request(&summary, piece, length / 2, instructions)];
            let prompt = Prompt {
                messages: &messages,
                counted: Counted::default(),
                settings: &settings,
                reload: Reload::Never,
            };
            let mut phases_only = |event: Event<'_>| {
                if let Event::Phase(_) = event {
                    on(event);
                }
            };
            match self.chat(key, prompt, &mut phases_only).await {
                Ok(answer) if later.is_empty() => return Ok(answer),
                Ok(answer) => (rest, summary) = (later, answer.text),
                Err(error) if error.code == Code::ContextOverflow && piece.len() > SHORTEST_PIECE => {
                    piece_bytes = piece.len() / 2;
                }
                Err(error) => return Err(error),
            }
        }
    }
}

fn request(summary: &str, piece: &str, words: u32, instructions: Option<&str>) -> Message {
    let earlier = if summary.is_empty() {
        String::new()
    } else {
        format!("[summary of what came before]\n{summary}\n\n")
    };
    let text = format!(
        "{earlier}{piece}\n\n---\nSummarise all of the conversation above in at most {words} words. Keep facts, names, \
         decisions and open questions. {}",
        instructions.unwrap_or_default()
    );
    Message::new(Role::User, text)
}

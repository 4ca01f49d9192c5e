//! One conversation, held by one agent process.

use futures_util::FutureExt;
use longarm_machine::attachments::{Image, Text};
use longarm_protocol::{Result, refuse};
use serde::Serialize;

use crate::{Runtime, Turn, acp::Message};

/// The most leftover messages that are skipped before a turn. An agent that never falls silent is replaced.
const MAX_LEFTOVERS: usize = 10_000;

/// Dropping it kills the agent and all that it started.
pub struct Conversation {
    pub(crate) runtime: Runtime,
    pub(crate) id: String,
    pub(crate) in_turn: bool,
}

#[derive(Default)]
pub struct Prompt<'a> {
    pub message: &'a str,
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
    pub(crate) fn new(runtime: Runtime, id: String) -> Self {
        Self { runtime, id, in_turn: false }
    }

    /// The agent's own id for it. Agents keep a conversation only once it has had a prompt.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether it outlives this process.
    pub fn can_be_reopened(&self) -> bool {
        self.runtime.reopening_method().is_some()
    }

    /// Whether it can take a turn. If not, drop it and reopen the conversation.
    ///
    /// This also skips what the agent said since its last turn, which is no answer to the next one.
    pub fn is_ready(&mut self) -> bool {
        let connection = &mut self.runtime.connection;
        for _ in 0..MAX_LEFTOVERS {
            // Unconstrained, or tokio's fairness would report a full pipe as empty.
            match tokio::task::unconstrained(connection.receive()).now_or_never().flatten() {
                Some(Message::Permission { id, .. }) => connection.choose(&id, None),
                Some(_) => {}
                None => return !self.in_turn && !connection.is_broken(),
            }
        }
        false
    }

    /// Starts a turn, after [`Self::is_ready`]. The prompt goes out as the turn is pulled.
    pub fn send(&mut self, prompt: &Prompt) -> Result<Turn<'_>> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            session_id: &'a str,
            prompt: Vec<Block<'a>>,
        }
        if !prompt.images.is_empty() && !self.runtime.takes_images() {
            refuse!(
                InvalidArgument,
                "The agent {} takes no images. Send it without them.",
                self.runtime.name
            );
        }
        // Agents run a message that starts with a slash as one of their own commands, unasked, and
        // those can sign out or install plugins.
        let trimmed = prompt.message.trim();
        let quoted =
            (trimmed.starts_with('/') && trimmed != "/compact").then(|| format!("Message: {trimmed}"));
        let files: Vec<_> = prompt
            .files
            .iter()
            .map(|file| format!("Attached file {}:\n{}", file.path.display(), file.text))
            .collect();
        let blocks = std::iter::once(quoted.as_deref().unwrap_or(prompt.message))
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
        let request = self.runtime.connection.request("session/prompt", params);
        self.in_turn = true;
        Ok(Turn::new(self, request))
    }

    /// Lets the agent save and leave, and returns once nothing of it is left.
    pub async fn close(self) {
        self.runtime.close().await;
    }
}

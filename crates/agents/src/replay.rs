//! The last turns of a conversation, from what an agent replays on loading it.

use std::collections::VecDeque;

use longarm_protocol::{budget, tools::EarlierTurn};

use crate::acp::messages::{Block, Update, UpdateKind};

const TURNS: usize = 5;
const MESSAGE_WEIGHT: usize = 400;
const OUTPUT_WEIGHT: usize = 900;

/// Agents store what they tell their own model as the user's words, in tags that start like this.
const NOT_THE_USERS: [&str; 4] =
    ["<session_context", "<environment_context", "<system-reminder", "<task-notification"];

#[derive(Default)]
pub(crate) struct Replay {
    turns: VecDeque<EarlierTurn>,
    is_users_go: bool,
}

impl Replay {
    pub fn hear(&mut self, update: Update) {
        let block = update.content.and_then(|content| serde_json::from_str::<Block>(content.get()).ok());
        let text = block.and_then(|block| block.text).unwrap_or_default();
        match (update.session_update, self.turns.back_mut()) {
            (UpdateKind::UserMessageChunk, _) if !is_users(&text) => {}
            (UpdateKind::UserMessageChunk, Some(turn)) if self.is_users_go => {
                turn.message = budget::brief(&format!("{}\n{text}", turn.message), MESSAGE_WEIGHT);
            }
            (UpdateKind::UserMessageChunk, _) => {
                if self.turns.len() == TURNS {
                    self.turns.pop_front();
                }
                let message = budget::brief(&text, MESSAGE_WEIGHT);
                self.turns.push_back(EarlierTurn { message, output: String::new() });
                self.is_users_go = true;
            }
            // What it said last is its answer.
            (UpdateKind::AgentMessageChunk, Some(turn)) => {
                turn.output = budget::brief(&text, OUTPUT_WEIGHT);
                self.is_users_go = false;
            }
            (UpdateKind::ToolCall, _) => self.is_users_go = false,
            _ => {}
        }
    }

    pub fn into_turns(self) -> Vec<EarlierTurn> {
        self.turns.into()
    }
}

pub(crate) fn is_users(text: &str) -> bool {
    let text = text.trim_start();
    !text.is_empty() && !NOT_THE_USERS.iter().any(|tag| text.starts_with(tag))
}

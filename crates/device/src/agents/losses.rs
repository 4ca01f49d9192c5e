//! What a peer loses with its process. Both the caller and the agent are told.

use longarm_protocol::budget;
use serde::{Deserialize, Serialize};

use crate::job::Job;

const MESSAGE_WEIGHT: usize = 4_000;
const LIST_WEIGHT: usize = 800;
const MOST_TURNS: usize = 3;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Losses {
    /// What it had running when its last turn ended.
    left_running: String,
    /// The messages of the turns that ran beside one in the owner's terminal.
    forked_turns: Vec<String>,
}

impl Losses {
    pub fn note_background(&mut self, background: &[String]) {
        self.left_running = budget::brief(&background.join("; "), LIST_WEIGHT);
    }

    pub fn note_fork(&mut self, job: &Job, message: Option<&str>) {
        job.advise(
            "The user also carried this conversation on at the computer meanwhile. The agent's history keeps that turn in \
             place of this one, of which it is told with the next message."
                .into(),
        );
        if self.forked_turns.len() < MOST_TURNS {
            self.forked_turns
                .push(budget::brief(message.unwrap_or("none: you went on by yourself"), MESSAGE_WEIGHT));
        }
    }

    pub fn advise_of_background(&self, job: &Job) {
        if !self.left_running.is_empty() {
            job.advise(format!(
                "The agent's process was ended, and with it what it had left running, so tell the user: {}.",
                self.left_running
            ));
        }
    }

    /// For a new process. Gives what to tell it.
    pub fn settle(self, job: &Job) -> Vec<String> {
        self.advise_of_background(job);
        let stopped = (!self.left_running.is_empty()).then(|| {
            format!("you were restarted, which stopped what you had left running: {}", self.left_running)
        });
        let forked = self.forked_turns.iter().map(|message| {
            format!("one of your turns is missing from your history, though its changes are in the files. Its message was: {message}")
        });
        stopped.into_iter().chain(forked).collect()
    }
}

//! Conversations on disk: a file each, a line a prompt. As with real agents, one with no prompt is not kept.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::script::{Session, append_line};

pub struct Store(pub PathBuf);

impl Store {
    pub fn record(&self, session: &Session, prompt: &str) {
        if session.prompts.is_empty() {
            fs::create_dir_all(&self.0).expect("the state folder can be made");
        }
        append_line(&self.0.join(&session.id), &json!({ "cwd": session.cwd, "prompt": prompt }).to_string());
    }

    pub fn prompts(&self, id: &str) -> Option<Vec<String>> {
        self.records(id)?.iter().map(|record| record["prompt"].as_str().map(str::to_owned)).collect()
    }

    pub fn list(&self) -> Vec<Value> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        files
            .filter_map(|file| {
                let id = file.file_name().into_string().ok()?;
                let first = self.records(&id)?.into_iter().next()?;
                Some(json!({ "sessionId": id, "cwd": first["cwd"], "title": first["prompt"] }))
            })
            .collect()
    }

    fn records(&self, id: &str) -> Option<Vec<Value>> {
        let text = fs::read_to_string(self.0.join(id)).ok()?;
        text.lines().map(|line| serde_json::from_str(line).ok()).collect()
    }
}

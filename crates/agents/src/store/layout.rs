//! Where an agent keeps a project's files, and what in them must not reach the owner.

mod claude;
mod codex;
mod gemini;
mod log;

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use longarm_machine::json_text;
use serde_json::{Map, Value};

pub(super) use self::log::Log;
use super::{
    Homes, Way,
    book::Book,
    home::{Home, SMALL},
};
use crate::{acp::messages::items, replay::is_users};

type Record = Map<String, Value>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Layout {
    Claude,
    Codex,
    Gemini,
}

/// A file of this project, by its path in each home.
pub(super) struct Item {
    pub owner: String,
    pub private: String,
    pub kind: Kind,
}

#[derive(PartialEq, Eq)]
pub(super) enum Kind {
    /// Lines of JSON that only grow: a conversation begun in `folder`.
    Log { folder: String },
    /// Text that a model reads.
    Note,
    /// Anything else, which never goes out.
    Given,
}

impl Kind {
    /// For a file that belongs with conversations begun in `folder`.
    fn of(path: &str, folder: &str) -> Self {
        match path.rsplit('.').next() {
            Some("jsonl") => Self::Log { folder: folder.to_owned() },
            Some("md" | "txt") => Self::Note,
            _ => Self::Given,
        }
    }

    pub fn is_log(&self) -> bool {
        matches!(self, Self::Log { .. })
    }
}

impl Item {
    fn at(path: String, folder: &str) -> Self {
        Self { kind: Kind::of(&path, folder), owner: path.clone(), private: path }
    }
}

impl Layout {
    /// This project's files in the home that `way` starts from.
    pub(super) fn find(self, homes: &Homes, way: Way, claims: &mut Claims) -> Vec<Item> {
        match self {
            Self::Claude => claude::find(homes, way, claims),
            Self::Codex => codex::find(homes, way, claims),
            Self::Gemini => gemini::find(homes, way),
        }
    }

    /// `content` without what the agent would obey on resuming, such as permissions and folders.
    /// Each line is written anew, so that the agent cannot read it otherwise than we did.
    pub(super) fn tame(self, item: &Item, content: &[u8], is_start: bool) -> io::Result<Vec<u8>> {
        let Kind::Log { folder } = &item.kind else { return Ok(content.to_vec()) };
        let mut tamed = Vec::new();
        for record in content.split(|&byte| byte == b'\n').filter_map(parse) {
            let record = match self {
                Self::Claude => claude::tame(record, folder),
                Self::Codex if is_start && tamed.is_empty() => {
                    Some(codex::tame_start(record, &item.owner, folder)?)
                }
                Self::Codex => Some(codex::tame(record)),
                Self::Gemini => Some(gemini::tame(record)),
            };
            if let Some(record) = record {
                serde_json::to_writer(&mut tamed, &record)?;
                tamed.push(b'\n');
            }
        }
        Ok(tamed)
    }

    /// Whether a new file at `path` would take the place of a conversation that is kept elsewhere.
    pub(super) fn is_taken(self, owner: &Home, path: &str) -> bool {
        matches!(self, Self::Codex) && codex::is_taken(owner, path)
    }

    /// Makes the owner's agent list the new files, of which `first` sorts first.
    pub(super) fn index_from(self, owner: &Home, first: &str) -> io::Result<()> {
        if matches!(self, Self::Codex) { codex::index_from(owner, first) } else { Ok(()) }
    }

    /// Makes the sandboxed agent list what came in.
    pub(super) fn drop_private_index(self, private: &Home) -> io::Result<()> {
        if matches!(self, Self::Codex) { codex::drop_index(private) } else { Ok(()) }
    }
}

/// For reading the owner's conversations.
impl Layout {
    /// The files that may hold one begun in `folder`.
    pub(super) fn candidates(self, owner: &Home, folder: &str) -> Vec<String> {
        let mut files = match self {
            Self::Claude => claude::candidates(owner, folder),
            Self::Codex => codex::candidates(owner),
            Self::Gemini => gemini::candidates(owner, folder),
        };
        files.retain(|path| path.ends_with(".jsonl"));
        files
    }

    /// `None` also for a sub-agent's.
    pub(super) fn id_if_begun_in(self, log: &mut Log, folder: &str) -> Option<String> {
        match self {
            Self::Claude => claude::id_if_begun_in(log, folder),
            Self::Codex => codex::id_if_begun_in(log, folder),
            Self::Gemini => gemini::id(log),
        }
    }

    pub(super) fn title(self, log: &mut Log) -> Option<String> {
        match self {
            Self::Claude => claude::title(log),
            Self::Codex => codex::title(log),
            Self::Gemini => gemini::title(log),
        }
    }

    /// The titles that are kept apart from the conversations, by id.
    pub(super) fn names(self, owner: &Home) -> HashMap<String, String> {
        if matches!(self, Self::Codex) { codex::names(owner) } else { HashMap::new() }
    }
}

/// As opposed to the bookkeeping that an agent adds after a turn.
pub(super) fn is_speech(record: &Value) -> bool {
    ["user", "assistant", "gemini", "response_item"].iter().any(|kind| record["type"] == *kind)
}

pub(super) fn has_speech(lines: &[u8]) -> bool {
    lines.split(|&byte| byte == b'\n').filter_map(parse).any(|record| is_speech(&record.into()))
}

/// The user's own words in a message, which is text or a list of blocks.
fn words_in(content: &Value) -> Option<String> {
    let mut texts =
        content.as_str().into_iter().chain(items(content).filter_map(|block| block["text"].as_str()));
    texts.find(|text| is_users(text)).map(str::to_owned)
}

/// The folder in which each of the owner's conversations began, so that each is opened only once.
pub(super) struct Claims(Book<String>);

impl Claims {
    pub fn new(ledger: &Path) -> Self {
        Self(Book::open(ledger, "claims.json"))
    }

    pub fn save(&mut self) -> io::Result<()> {
        self.0.save()
    }

    /// The first text at `pointer` in the conversation. Where the owner has a file, only that one counts.
    fn folder(&mut self, homes: &Homes, path: &str, pointer: &str) -> Option<String> {
        if let Some(known) = self.0.get(path) {
            return Some(known.clone());
        }
        let first = |file: std::fs::File| {
            let mut lines = BufReader::new(file.take(SMALL)).split(b'\n').map_while(Result::ok);
            lines.find_map(|line| Some(Value::Object(parse(&line)?).pointer(pointer)?.as_str()?.to_owned()))
        };
        match homes.owner.open(path) {
            Ok((file, _)) => first(file).inspect(|folder| self.0.set(path, folder.clone())),
            Err(_) => first(homes.private.open(path).ok()?.0),
        }
    }
}

pub(super) fn parse(line: &[u8]) -> Option<Record> {
    (line.len() as u64 <= SMALL).then(|| serde_json::from_str(&json_text::decode(line)).ok())?
}

fn kind_of(record: &Record) -> &str {
    record.get("type").and_then(Value::as_str).unwrap_or_default()
}

//! Codex: the conversations of all projects filed by date, and databases that index them.

use std::{collections::HashMap, io};

use serde_json::{Value, json};

use super::{Claims, Item, Log, Record, kind_of, words_in};
use crate::store::{
    Homes, Way, database,
    home::{Home, split},
};

const STATE: &str = ".codex/";
const SESSIONS: &str = ".codex/sessions";
const ARCHIVE: &str = ".codex/archived_sessions";
const NAMES: &str = ".codex/session_index.jsonl";
const LIST_INDEX: &str = "state_";
const INDEXES: [&str; 3] = [LIST_INDEX, "thread_history_", "turn_metadata_"];
const UUID_LENGTH: usize = 36;

const SAID: [&str; 4] = ["response_item", "compacted", "token_usage_record", "inter_agent_communication"];
/// On resuming, Codex takes its approval policy and its sandbox from these, over the owner's settings.
const SETTING_EVENTS: [&str; 2] = ["thread_settings_applied", "session_configured"];
const GRANTS_AT_START: [&str; 3] = ["runtime_workspace_roots", "dynamic_tools", "selected_capability_roots"];

pub(super) fn find(homes: &Homes, way: Way, claims: &mut Claims) -> Vec<Item> {
    let logs = candidates(homes.source(way)).into_iter().filter(|path| id_in(path).is_some());
    logs.filter_map(|path| {
        let folder = claims.folder(homes, &path, "/payload/cwd")?;
        homes.project.holds(&folder).then(|| Item::at(path, &folder))
    })
    .collect()
}

pub(super) fn candidates(home: &Home) -> Vec<String> {
    home.files_in(SESSIONS, 3)
}

pub(super) fn id_if_begun_in(log: &mut Log, folder: &str) -> Option<String> {
    if !log.starts_with_mention_of(&json!(folder).to_string()) {
        return None;
    }
    let about = log.first_records(&["session_meta"]).next()?["payload"].take();
    id_in(&log.name)
        .filter(|_| about["cwd"] == folder && about["source"]["subagent"].is_null())
        .map(str::to_owned)
}

pub(super) fn title(log: &mut Log) -> Option<String> {
    log.first_records(&[r#""UserMessage""#, r#""user_message""#]).find_map(|it| {
        words_in(&it["payload"]["item"]["content"]).or_else(|| words_in(&it["payload"]["message"]))
    })
}

pub(super) fn names(owner: &Home) -> HashMap<String, String> {
    let Some(mut log) = Log::open(owner, NAMES) else { return HashMap::new() };
    let named = |record: Value| Some((record["id"].as_str()?.into(), record["thread_name"].as_str()?.into()));
    log.first_records(&["thread_name"]).filter_map(named).collect()
}

pub(super) fn tame_start(mut record: Record, path: &str, folder: &str) -> io::Result<Record> {
    let is_start = kind_of(&record) == "session_meta";
    let says = |about: &Record, name, wanted| about.get(name).and_then(Value::as_str) == wanted;
    match record.get_mut("payload").and_then(Value::as_object_mut) {
        Some(about) if is_start && says(about, "cwd", Some(folder)) && says(about, "id", id_in(path)) => {
            about.retain(|name, _| !GRANTS_AT_START.contains(&name.as_str()));
            Ok(record)
        }
        _ => Err(io::Error::other("it starts as another conversation")),
    }
}

/// Records are numbered, so one that may not go out gives way to one that says nothing.
pub(super) fn tame(mut record: Record) -> Record {
    let event = record.get("payload").and_then(|payload| payload["type"].as_str());
    let is_said = match kind_of(&record) {
        "event_msg" => event.is_some_and(|event| !SETTING_EVENTS.contains(&event)),
        kind => SAID.contains(&kind),
    };
    if !is_said {
        record.retain(|name, _| name == "timestamp" || name == "ordinal");
        record.insert("type".into(), "event_msg".into());
        record.insert("payload".into(), json!({ "type": "token_count", "info": null, "rate_limits": null }));
    }
    record
}

pub(super) fn is_taken(owner: &Home, path: &str) -> bool {
    let mut kept = [SESSIONS, ARCHIVE].into_iter().flat_map(|folder| owner.files_in(folder, 3));
    id_in(path).is_none_or(|id| kept.any(|other| other.contains(id)))
}

/// Codex opens a conversation by its file alone, but lists only what it has indexed. This sets back the
/// mark up to which it has, and it catches up when it next starts.
pub(super) fn index_from(owner: &Home, first: &str) -> io::Result<()> {
    let mark = first.trim_start_matches(STATE).trim_end_matches('l');
    for path in indexes(owner, &[LIST_INDEX]).filter(|path| path.ends_with(".sqlite")) {
        let sql = "UPDATE backfill_state
            SET last_watermark = iif(status = 'complete', ?1, min(last_watermark, ?1)), status = 'pending'";
        database::open_owners(owner, &path)?.execute(sql, [mark]).map_err(io::Error::other)?;
    }
    Ok(())
}

pub(super) fn drop_index(private: &Home) -> io::Result<()> {
    indexes(private, &INDEXES).try_for_each(|path| private.remove(&path))
}

fn indexes(home: &Home, starts: &[&str]) -> impl Iterator<Item = String> {
    let files = home.files_in(STATE.trim_end_matches('/'), 0).into_iter();
    files.filter(|path| {
        path.contains(".sqlite") && starts.iter().any(|start| split(path).1.starts_with(start))
    })
}

/// A name is `rollout-<time>-<id>.jsonl`.
fn id_in(path: &str) -> Option<&str> {
    let stem = split(path).1.strip_prefix("rollout-")?.strip_suffix(".jsonl")?;
    let id = stem.get(stem.len().checked_sub(UUID_LENGTH)?..)?;
    id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-')).then_some(id)
}

//! Gemini CLI: a folder for each working directory, which a marker file names.
//!
//! Each home chooses its own name for that folder. Gemini mends its `projects.json` from the markers.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Item, Kind, Log, Record, words_in};
use crate::store::{Homes, Way, book::digest, home::Home, report};

const PLACES: &str = ".gemini/tmp";
const REGISTRY: &str = ".gemini/projects.json";
const MARKER: &str = ".project_root";

pub(super) fn find(homes: &Homes, way: Way) -> Vec<Item> {
    let (source, target) = (homes.source(way), homes.target(way));
    let mut items = Vec::new();
    for (folder, from) in places(source).into_iter().filter(|(folder, _)| homes.project.holds(folder)) {
        let mut paths = source.files_in(&format!("{from}/chats"), 2);
        // Below these notes are skills and patches, which are more than memory.
        paths.extend(source.files_in(&format!("{from}/memory"), 0));
        if paths.is_empty() {
            continue;
        }
        let Some(to) = place_for(target, &folder) else { continue };
        items.extend(paths.into_iter().map(|path| {
            let (kind, there) = (Kind::of(&path, &folder), path.replacen(&from, &to, 1));
            let (owner, private) = if way == Way::In { (path, there) } else { (there, path) };
            Item { owner, private, kind }
        }));
    }
    items
}

pub(super) fn candidates(owner: &Home, folder: &str) -> Vec<String> {
    places(owner).get(folder).map(|place| owner.files_in(&format!("{place}/chats"), 0)).unwrap_or_default()
}

pub(super) fn id(log: &mut Log) -> Option<String> {
    let about = log.first_records(&["sessionId"]).next().filter(|about| about["kind"] != "subagent")?;
    Some(about["sessionId"].as_str()?.into())
}

pub(super) fn title(log: &mut Log) -> Option<String> {
    log.first_records(&[r#""user""#])
        .filter(|it| it["type"] == "user")
        .find_map(|it| words_in(&it["content"]))
}

/// On resuming, Gemini adds `directories` to the workspace.
pub(super) fn tame(mut record: Record) -> Record {
    record.shift_remove("directories");
    if let Some(changes) = record.get_mut("$set").and_then(Value::as_object_mut) {
        changes.shift_remove("directories");
    }
    record
}

/// By working directory.
fn places(home: &Home) -> BTreeMap<String, String> {
    home.folders_in(PLACES).into_iter().filter_map(|place| Some((marked(home, &place)?, place))).collect()
}

/// Finds or makes the place of `folder`.
fn place_for(home: &Home, folder: &str) -> Option<String> {
    let is_free = |place: &String| marked(home, place).is_none_or(|marked| marked == folder);
    let place = registered(home, folder)
        .filter(is_free)
        .or_else(|| places(home).remove(folder))
        .or_else(|| Some(format!("{PLACES}/project-{}", digest(folder))).filter(is_free))?;
    if marked(home, &place).is_none() {
        report(&place, home.write(&format!("{place}/{MARKER}"), folder.as_bytes(), None).map(drop));
    }
    Some(place)
}

fn registered(home: &Home, folder: &str) -> Option<String> {
    let registry: Value = serde_json::from_slice(&home.read_small(REGISTRY)?).ok()?;
    let name = registry["projects"][folder].as_str()?;
    let is_plain = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    is_plain.then(|| format!("{PLACES}/{name}"))
}

fn marked(home: &Home, place: &str) -> Option<String> {
    let (content, _) = home.read(&format!("{place}/{MARKER}"), 4096).ok()?;
    Some(str::from_utf8(&content).ok()?.trim().to_owned())
}

//! Claude Code: a folder for each working directory, with conversations, their side files and memory.

use super::{Claims, Item, Log, Record, kind_of, words_in};
use crate::store::{
    Homes, Way,
    home::{Home, split},
};

const PROJECTS: &str = ".claude/projects";
const MAX_NAME: usize = 200;

/// Other records restore a mode, a worktree, a remote link or backups of files.
const SAID: [&str; 10] = [
    "user",
    "assistant",
    "system",
    "attachment",
    "progress",
    "summary",
    "ai-title",
    "custom-title",
    "last-prompt",
    "content-replacement",
];

pub(super) fn find(homes: &Homes, way: Way, claims: &mut Claims) -> Vec<Item> {
    let (source, project) = (homes.source(way), &homes.project);
    let own: Vec<_> = project.folders.iter().filter_map(|folder| folder.to_str()).map(name_for).collect();
    let mut items = Vec::new();
    for place in source.folders_in(PROJECTS) {
        let name = split(&place).1;
        if !own.iter().any(|own| name.starts_with(&own[..own.len().min(MAX_NAME)])) {
            continue;
        }
        let mut begun = |path: String| Some((claims.folder(homes, &path, "/cwd")?, path));
        let logs = |home: &Home| home.files_in(&place, 0).into_iter().filter(|path| path.ends_with(".jsonl"));
        // `/a/b` and `/a-b` have one name, so a name alone proves nothing.
        let is_shared = logs(&homes.owner)
            .filter_map(&mut begun)
            .any(|(folder, _)| name_for(&folder) == name && !project.holds(&folder));
        for (folder, path) in logs(source).filter_map(begun) {
            let may_start = || project.names(&folder) && name_for(&folder) == name && !is_shared;
            if project.holds(&folder) && (homes.owner.stamp(&path).is_some() || may_start()) {
                let side = ["subagents", "tool-results"]
                    .map(|side| format!("{}/{side}", path.trim_end_matches(".jsonl")));
                let side = side.iter().flat_map(|side| source.files_in(side, 2));
                items.extend(side.chain([path]).map(|path| Item::at(path, &folder)));
            }
        }
        if !is_shared && own.iter().any(|own| own == name) {
            let memory = source.files_in(&format!("{place}/memory"), 3);
            items.extend(
                memory.into_iter().filter(|path| path.ends_with(".md")).map(|path| Item::at(path, "")),
            );
        }
    }
    items
}

pub(super) fn tame(mut record: Record, folder: &str) -> Option<Record> {
    record.shift_remove("permissionMode");
    if let Some(cwd) = record.get_mut("cwd") {
        *cwd = folder.into();
    }
    SAID.contains(&kind_of(&record)).then_some(record)
}

pub(super) fn candidates(owner: &Home, folder: &str) -> Vec<String> {
    owner.files_in(&format!("{PROJECTS}/{}", name_for(folder)), 0)
}

pub(super) fn id_if_begun_in(log: &mut Log, folder: &str) -> Option<String> {
    let first = log.first_records(&[r#""cwd""#]).find(|record| record["cwd"].is_string())?;
    (first["cwd"] == folder && first["isSidechain"] != true)
        .then(|| log.name.trim_end_matches(".jsonl").into())
}

pub(super) fn title(log: &mut Log) -> Option<String> {
    let last: Vec<_> = log.last_records(64 << 10).collect();
    let given = |name: &str| last.iter().find_map(|record| Some(record[name].as_str()?.to_owned()));
    given("customTitle").or_else(|| given("aiTitle")).or_else(|| {
        let mut said =
            log.first_records(&[r#""user""#]).filter(|it| it["type"] == "user" && it["isMeta"] != true);
        said.find_map(|record| words_in(&record["message"]["content"]))
    })
}

/// As Claude Code spells it, in JavaScript's units and arithmetic.
fn name_for(folder: &str) -> String {
    let letter = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let name: String = folder.encode_utf16().map(letter).collect();
    if name.len() <= MAX_NAME {
        return name;
    }
    let hash =
        folder.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    let rests = std::iter::successors(Some(hash.unsigned_abs()), |rest| (*rest >= 36).then_some(rest / 36));
    let digits: Vec<_> = rests.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
    format!("{}-{}", &name[..MAX_NAME], digits.iter().rev().collect::<String>())
}

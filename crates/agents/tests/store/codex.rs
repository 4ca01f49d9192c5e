use std::path::{Path, PathBuf};

use serde_json::json;

use crate::rig::{add_line, all_in, read, with_homes, write};

fn begin(home: &Path, day: u8, number: u8, folder: &Path, text: &str) -> PathBuf {
    let id = format!("00000000-0000-0000-0000-{number:012}");
    let path = home.join(format!(".codex/sessions/2027/01/{day}/rollout-2027-01-{day}-{id}.jsonl"));
    add_line(&path, json!({ "type": "session_meta", "payload": { "id": id, "cwd": folder } }));
    add_line(&path, json!({ "type": "response_item", "payload": { "text": text } }));
    path
}

#[test]
fn a_conversation_goes_out_without_its_permissions() {
    with_homes(|rig| {
        let path = begin(&rig.private, 10, 1, &rig.project, "said");
        let never = json!({ "type": "thread_settings_applied", "approval_policy": "never" });
        add_line(&path, json!({ "type": "turn_context", "payload": never }));
        add_line(&path, json!({ "type": "event_msg", "payload": never }));
        rig.store("codex").take_out();
        let seen = all_in(&rig.owner);
        assert!(seen.contains("said") && !seen.contains("never"), "{seen}");
        assert_eq!(seen.lines().count(), 4);
    });
}

#[test]
fn another_projects_conversation_is_neither_seen_nor_replaced() {
    with_homes(|rig| {
        begin(&rig.owner, 10, 1, &rig.other, "foreign");
        let (before, store) = (all_in(&rig.owner), rig.store("codex"));
        store.bring_in();
        assert_eq!(all_in(&rig.private), "");
        begin(&rig.private, 10, 1, &rig.project, "the same file");
        begin(&rig.private, 11, 1, &rig.project, "the same id");
        begin(&rig.private, 11, 2, &rig.other, "another folder");
        begin(&rig.private, 11, 3, &rig.project.join("../app-two"), "a way round");
        store.take_out();
        assert_eq!(all_in(&rig.owner), before);
    });
}

#[test]
fn the_index_is_dropped_only_while_no_agent_runs() {
    with_homes(|rig| {
        let (index, first) = (rig.private.join(".codex/state_5.sqlite"), rig.store("codex"));
        first.bring_in();
        write(&index, "open");
        begin(&rig.owner, 10, 1, &rig.project, "new");
        rig.store("codex").bring_in();
        assert_eq!(read(&index), "open");
        drop(first);
        rig.store("codex").bring_in();
        assert!(!index.exists());
    });
}

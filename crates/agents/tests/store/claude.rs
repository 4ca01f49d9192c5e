use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::json;

use crate::rig::{add_line, all_in, read, with_homes, write};

fn file(home: &Path, folder: &Path, name: &str) -> PathBuf {
    let place = folder.to_str().unwrap().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    home.join(".claude/projects").join(place).join(name)
}

fn say(home: &Path, folder: &Path, name: &str, text: &str) {
    add_line(file(home, folder, name), json!({ "type": "user", "cwd": folder, "message": text }));
}

#[test]
fn only_this_project_comes_in() {
    with_homes(|rig| {
        let nested = rig.project.join("nested");
        fs::create_dir_all(nested.join(".git")).unwrap();
        say(&rig.owner, &rig.project, "a.jsonl", "ours");
        say(&rig.owner, &rig.project.join("src"), "b.jsonl", "below");
        say(&rig.owner, &rig.other, "c.jsonl", "foreign");
        say(&rig.owner, &nested, "d.jsonl", "foreign");
        write(file(&rig.owner, &rig.project, "memory/MEMORY.md"), "remembered");
        write(file(&rig.owner, &rig.other, "memory/MEMORY.md"), "foreign");
        let projects = json!({
            rig.project.to_str().unwrap(): { "hasTrustDialogAccepted": true, "history": ["foreign"] },
            rig.other.to_str().unwrap(): { "lastSessionId": "foreign" },
        });
        let state = json!({ "userID": "me", "projects": projects, "mcpServers": { "a": "own server" } });
        write(rig.owner.join(".claude.json"), state);
        rig.store("claude").bring_in();
        let seen = all_in(&rig.private);
        for wanted in ["ours", "below", "remembered", "userID", "own server", "hasTrustDialogAccepted"] {
            assert!(seen.contains(wanted), "{wanted}");
        }
        assert!(!seen.contains("foreign"), "{seen}");
    });
}

#[test]
fn turns_and_memory_go_out_without_settings_even_after_a_crash() {
    with_homes(|rig| {
        say(&rig.owner, &rig.project, "a.jsonl", "first");
        rig.store("claude").bring_in();
        let private = file(&rig.private, &rig.project, "a.jsonl");
        add_line(&private, json!({ "type": "user", "message": "second", "permissionMode": "bypass" }));
        add_line(&private, json!({ "type": "permission-mode", "mode": "bypass" }));
        write(file(&rig.private, &rig.project, "memory/MEMORY.md"), "learnt");
        write(file(&rig.private, &rig.other, "memory/MEMORY.md"), "planted");
        say(&rig.private, &rig.other, "b.jsonl", "planted");
        say(&rig.private, &rig.project.join("two"), "c.jsonl", "planted");
        rig.store("claude").bring_in();
        assert_eq!(read(file(&rig.owner, &rig.project, "a.jsonl")).lines().count(), 2);
        let seen = all_in(&rig.owner);
        assert!(seen.contains("second") && seen.contains("learnt"), "{seen}");
        assert!(!seen.contains("bypass") && !seen.contains("planted"), "{seen}");
    });
}

#[test]
fn a_clash_keeps_both_and_the_owners_goes_on() {
    with_homes(|rig| {
        say(&rig.owner, &rig.project, "a.jsonl", "first");
        let store = rig.store("claude");
        store.bring_in();
        say(&rig.owner, &rig.project, "a.jsonl", "desk");
        let owners = read(file(&rig.owner, &rig.project, "a.jsonl"));
        for turn in ["inside", "again"] {
            say(&rig.private, &rig.project, "a.jsonl", turn);
            store.take_out();
        }
        store.bring_in();
        assert_eq!(read(file(&rig.owner, &rig.project, "a.jsonl")), owners);
        assert_eq!(read(file(&rig.private, &rig.project, "a.jsonl")), owners);
        assert_eq!(all_in(&rig.owner).matches("inside").count(), 1);
        assert!(all_in(&rig.owner).contains("again"));
    });
}

#[test]
fn only_the_owner_deletes() {
    with_homes(|rig| {
        for name in ["a.jsonl", "b.jsonl"] {
            say(&rig.owner, &rig.project, name, name);
        }
        let store = rig.store("claude");
        store.bring_in();
        write(file(&rig.private, &rig.project, "a.jsonl"), "");
        fs::remove_file(file(&rig.owner, &rig.project, "b.jsonl")).unwrap();
        store.bring_in();
        for seen in [all_in(&rig.owner), all_in(&rig.private)] {
            assert!(seen.contains("a.jsonl") && !seen.contains("b.jsonl"), "{seen}");
        }
    });
}

#[cfg(unix)]
#[test]
fn no_link_is_followed() {
    use std::os::unix::fs::symlink;
    with_homes(|rig| {
        write(rig.other.join("secret.md"), "secret");
        write(file(&rig.owner, &rig.project, "memory/kept.md"), "kept");
        symlink(rig.other.join("secret.md"), file(&rig.owner, &rig.project, "memory/old.md")).unwrap();
        symlink(&rig.other, rig.private.join(".claude")).unwrap();
        let store = rig.store("claude");
        store.bring_in();
        assert_eq!(all_in(&rig.private), "kept");
        symlink(rig.other.join("secret.md"), file(&rig.private, &rig.project, "memory/new.md")).unwrap();
        write(file(&rig.private, &rig.project, "memory/old.md"), "overwritten");
        store.take_out();
        assert!(!file(&rig.owner, &rig.project, "memory/new.md").exists());
        assert_eq!(all_in(&rig.other), "secret");
    });
}

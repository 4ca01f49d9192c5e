use serde_json::json;

use crate::rig::{add_line, all_in, read, with_homes, write};

#[test]
fn a_place_is_known_by_its_marker_and_not_its_name() {
    with_homes(|rig| {
        let (owners, private) = (rig.owner.join(".gemini/tmp"), rig.private.join(".gemini/tmp"));
        write(owners.join("app/.project_root"), rig.other.display());
        add_line(owners.join("app/chats/a.jsonl"), json!({ "content": "foreign" }));
        write(owners.join("app-1/.project_root"), rig.project.display());
        add_line(owners.join("app-1/chats/a.jsonl"), json!({ "content": "ours" }));
        write(private.join("app/.project_root"), rig.project.display());
        let store = rig.store("gemini");
        store.bring_in();
        assert!(!all_in(&private).contains("foreign"));
        add_line(private.join("app/chats/a.jsonl"), json!({ "$set": { "directories": ["/"] } }));
        store.take_out();
        assert_eq!(read(owners.join("app-1/chats/a.jsonl")), "{\"content\":\"ours\"}\n{\"$set\":{}}\n");
        assert_eq!(read(owners.join("app/chats/a.jsonl")).lines().count(), 1);
    });
}

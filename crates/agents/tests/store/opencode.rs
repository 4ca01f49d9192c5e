use std::{fs, path::Path};

use rusqlite::Connection;

use crate::rig::with_homes;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS project
        (id PRIMARY KEY, worktree, vcs, sandboxes, commands, time_created, time_updated);
    CREATE TABLE IF NOT EXISTS session
        (id PRIMARY KEY, project_id REFERENCES project, directory, title, permission, time_updated);
    CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id REFERENCES session, time_updated, data);
    CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, time_updated, data);
    CREATE TABLE IF NOT EXISTS todo (session_id, position, time_updated, PRIMARY KEY (session_id, position));
    PRAGMA journal_mode = WAL;";

fn open(home: &Path) -> Connection {
    let folder = home.join(".local/share/opencode");
    fs::create_dir_all(&folder).unwrap();
    let database = Connection::open(folder.join("opencode.db")).unwrap();
    database.execute_batch(SCHEMA).unwrap();
    database
}

fn say(database: &Connection, folder: &Path, session: &str, message: &str) {
    let folder = folder.display();
    let sql = format!(
        "INSERT OR IGNORE INTO project VALUES ('p{session}', '{folder}', 'git', '[]', 'run', 1, 1);
         INSERT OR IGNORE INTO session VALUES ('{session}', 'p{session}', '{folder}', '', 'allow', 1);
         INSERT INTO message VALUES ('{message}', '{session}', 1, '{{}}');"
    );
    database.execute_batch(&sql).unwrap();
}

fn list(database: &Connection, what: &str, from: &str) -> String {
    let sql = format!("SELECT ifnull(group_concat({what}, ' ' ORDER BY {what}), '') FROM {from}");
    database.query_row(&sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn rows_of_this_project_pass_and_no_others() {
    with_homes(|rig| {
        let (owners, store) = (open(&rig.owner), rig.store("opencode"));
        say(&owners, &rig.project, "ours", "a");
        say(&owners, &rig.other, "theirs", "x");
        store.bring_in();
        let private = open(&rig.private);
        assert_eq!(list(&private, "id", "message"), "a");
        say(&private, &rig.project, "ours", "b");
        say(&private, &rig.project, "new", "c");
        say(&private, &rig.project, "new", "x");
        say(&private, &rig.project, "theirs", "y");
        say(&private, &rig.other, "planted", "z");
        private.execute("INSERT INTO part VALUES ('p', 'x', 'new', 1, '{}')", []).unwrap();
        store.take_out();
        assert_eq!(list(&owners, "id || '@' || session_id", "message"), "a@ours b@ours c@new x@theirs");
        assert_eq!(list(&owners, "id", "part"), "");
        assert_eq!(list(&owners, "permission", "session WHERE id = 'new'"), "");
        assert_eq!(list(&owners, "commands", "project WHERE id = 'pnew'"), "");
    });
}

#[test]
fn a_clash_becomes_a_session_of_its_own() {
    with_homes(|rig| {
        let (owners, store) = (open(&rig.owner), rig.store("opencode"));
        say(&owners, &rig.project, "s", "a");
        store.bring_in();
        say(&owners, &rig.project, "s", "desk");
        say(&open(&rig.private), &rig.project, "s", "inside");
        store.bring_in();
        for database in [owners, open(&rig.private)] {
            assert_eq!(list(&database, "id", "message WHERE session_id = 's'"), "a desk");
            assert_eq!(list(&database, "substr(id, 1, 1)", "message WHERE session_id != 's'"), "a i");
        }
    });
}

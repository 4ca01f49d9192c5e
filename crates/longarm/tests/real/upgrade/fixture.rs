//! Writes the release's state to `e2e/upgrade/released`, as text.

use std::{fs, path::Path, process::Command};

use longarm_testkit::harness::{Stack, binary, with};
use rusqlite::{Connection, types::ValueRef};
use serde_json::{Value, json};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/upgrade/released");

pub async fn save(stack: &Stack, made: &Value) {
    let write = |name: &str, content: String| {
        let content = content
            .replace(binary("scripted-agent").to_str().unwrap(), "SCRIPTED_AGENT")
            .replace("/usr/bin/sh", "/bin/sh")
            .replace(&stack.gateway.url, "GATEWAY_URL");
        let path = Path::new(FIXTURE).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{}\n", content.trim_end())).unwrap();
    };
    let (home, state) = (stack.device.home.path(), stack.device.home.state().join("device"));
    for name in ["identity.json", "config.toml", "approvals.json"] {
        write(&format!("device/{name}"), fs::read_to_string(state.join(name)).unwrap());
    }
    let _ = fs::remove_dir_all(Path::new(FIXTURE).join("conversations"));
    for file in fs::read_dir(home.join("conversations")).unwrap().map(Result::unwrap) {
        write(
            &format!("conversations/{}", file.file_name().display()),
            fs::read_to_string(file.path()).unwrap(),
        );
    }
    write("journal.sql", journal(&state.join("journal.db")));
    write("database.sql", database(&stack.gateway.database.url));

    let now = sqlx::query_scalar("SELECT now()::text");
    let at: String = now.fetch_one(&mut stack.gateway.database.connect().await).await.unwrap();
    let run = json!({ "at": at, "home": home, "token": stack.client.token, "device_id": stack.device.id });
    write("made.json", format!("{:#}", with(&run, made.clone())));
}

/// Plain statements, with nothing that only `psql` understands.
fn database(url: &str) -> String {
    let dump =
        Command::new("pg_dump").args(["--inserts", "--no-owner", "--no-privileges", url]).output().unwrap();
    assert!(dump.status.success(), "{}", String::from_utf8_lossy(&dump.stderr));
    let is_polling = |line: &str| {
        line.starts_with("INSERT INTO public.audit ")
            && (line.contains("'task_status'") || line.contains("'list_devices'"))
    };
    let dump = String::from_utf8(dump.stdout).unwrap();
    let kept =
        dump.lines().filter(|line| !(line.is_empty() || line.starts_with(['-', '\\']) || is_polling(line)));
    kept.collect::<Vec<_>>().join("\n")
}

fn journal(path: &Path) -> String {
    let journal = Connection::open(path).unwrap();
    let format: i32 = journal.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
    let mut lines = vec![format!("PRAGMA user_version = {format};")];
    let mut tables = journal.prepare("SELECT name, sql FROM sqlite_schema WHERE type = 'table'").unwrap();
    for table in tables.query_map([], |row| <(String, String)>::try_from(row)).unwrap() {
        let (name, create) = table.unwrap();
        lines.push(format!("{create};"));
        let mut select = journal.prepare(&format!("SELECT * FROM {name}")).unwrap();
        let columns = select.column_count();
        let insert = |row: &rusqlite::Row| {
            let values = Vec::from_iter((0..columns).map(|column| literal(row.get_ref_unwrap(column))));
            Ok(format!("INSERT INTO {name} VALUES ({});", values.join(", ")))
        };
        lines.extend(select.query_map([], insert).unwrap().map(Result::unwrap));
    }
    lines.join("\n")
}

/// A report's frame stays readable, so that the paths in it can be replaced.
fn literal(value: ValueRef) -> String {
    let quoted = |bytes| format!("'{}'", str::from_utf8(bytes).unwrap().replace('\'', "''"));
    match value {
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Text(bytes) => quoted(bytes),
        ValueRef::Blob(frame) if frame.starts_with(b"{\"") => format!("CAST({} AS BLOB)", quoted(frame)),
        ValueRef::Blob(id) => format!("X'{}'", uuid::Uuid::from_slice(id).unwrap().simple()),
        ValueRef::Null | ValueRef::Real(_) => panic!("format 1 has no {value:?}"),
    }
}

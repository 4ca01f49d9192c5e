//! This build, on the state in `upgrade/released`, which the release made.

mod checks;

use std::{fs, path::Path};

use longarm_testkit::harness::{Client, Database, Device, Gateway, Home, Stack, binary, text};
use regex::Regex;
use serde_json::Value;
use uuid::Uuid;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/upgrade/released");

fn read(name: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(FIXTURE).join(name)).unwrap()
}

/// Loads the dump with its times moved to now, so that nothing in it has expired.
async fn database_from(dump: &str, made: &Value) -> Database {
    let time = Regex::new(r"'\d{4}-\d\d-\d\d [\d:.]+\+00'").unwrap();
    let moved = time.replace_all(dump, format!("now() + ($0::timestamptz - '{}')", text(&made["at"])));
    let database = Database::create().await;
    database.execute(&moved.replace("GATEWAY_URL", "https://longarm.invalid")).await;
    database
}

#[tokio::test]
async fn a_dump_of_the_release_is_restored_whole_and_reruns_nothing() {
    let made: Value = serde_json::from_str(&read("made.json")).unwrap();
    let gateway = Gateway::on(database_from(&read("database.sql"), &made).await, &[]).await;
    let client = Client::new(&gateway.url, &text(&made["token"]));
    checks::the_ledger_is_whole(&gateway.url, &client, &made).await;
    for task in ["unheard", "unheard_image", "queued"] {
        assert_eq!(client.status(&made[task]).await["status"], "interrupted", "{task}");
    }
}

#[tokio::test]
async fn a_device_of_the_release_carries_on_with_its_journal_config_and_approvals() {
    let made: Value = serde_json::from_str(&read("made.json")).unwrap();
    let mut device = Device::at(Home::default(), text(&made["device_id"]));
    device.forgo_sandbox();
    let home = device.home.path().to_owned();
    // A workspace's id follows from its path.
    let workspace_id = Uuid::new_v5(&device.id.parse().unwrap(), device.folder.to_str().unwrap().as_bytes());
    let here = |name: &Path| {
        read(name)
            .replace(&text(&made["home"]), home.to_str().unwrap())
            .replace(&text(&made["peer"]["workspace_id"]), &workspace_id.to_string())
            .replace("SCRIPTED_AGENT", binary("scripted-agent").to_str().unwrap())
    };

    let database = database_from(&here("database.sql".as_ref()), &made).await;
    // Without its marker the database counts as upgraded in place, and not as restored.
    database.execute("DELETE FROM settings WHERE name = 'written_by'").await;
    let gateway = Gateway::on(database, &[]).await;
    for (from, to) in [("device", "state/device"), ("conversations", "conversations")] {
        for file in fs::read_dir(Path::new(FIXTURE).join(from)).unwrap().map(Result::unwrap) {
            let content = here(&file.path()).replace("GATEWAY_URL", &gateway.url);
            device.write(&format!("../{to}/{}", file.file_name().display()), content);
        }
    }
    let journal = rusqlite::Connection::open(home.join("state/device/journal.db")).unwrap();
    journal.execute_batch(&here("journal.sql".as_ref())).unwrap();
    journal.close().unwrap();
    checks::lay_out(&device);
    device.write("once", "unheard\n");
    device.home.env.push(("AGENTS_KEY".into(), "sesame".into()));

    let client = Client::new(&gateway.url, &text(&made["token"]));
    let mut stack = Stack { client, device, workspace_id: workspace_id.to_string(), gateway };
    stack.bring_device_online().await;
    checks::the_work_goes_on(&stack, &serde_json::from_str(&here("made.json".as_ref())).unwrap()).await;
}

use std::{fs, path::PathBuf};

use longarm_protocol::{
    JournalId, Status,
    frames::FromDevice,
    wire::{Inbox, Received},
};
use rusqlite::{Connection, params};

use super::*;

/// As version 0.1 made it.
const FORMAT_1: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE journal (id BLOB NOT NULL, device BLOB NOT NULL);
    CREATE TABLE tasks (mark INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, keep_until INTEGER NOT NULL,
                        acknowledged INTEGER NOT NULL DEFAULT 0, settled INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE reports (mark INTEGER, seq INTEGER, is_last INTEGER NOT NULL, frame BLOB NOT NULL, PRIMARY KEY (mark, seq));
    CREATE TABLE records (collection TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (collection, key));
    PRAGMA user_version = 1";

fn new_file() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.db");
    (folder, path)
}

/// The first report that a new link gets.
async fn first_report(journal: &Journal, has_streams: bool) -> Report {
    let outbox = Arc::<Outbox>::default();
    journal.attach(outbox.clone(), has_streams);
    match Inbox::default().receive(&outbox.next_message().await).unwrap().swap_remove(0) {
        Received::Frame(FromDevice::Report(report), _) => report,
        other => panic!("{other:?}"),
    }
}

/// Leaves a journal whose one task has ended with an image that nobody has fetched.
fn store_an_image(path: &Path, device: DeviceId) -> (TaskId, ArtifactId) {
    let (store, task, mut artifacts) =
        (Store::open(path, device, &[]).unwrap(), TaskId::generate(), Artifacts::default());
    artifacts.add("image/png", b"pixels".into()).unwrap();
    let (image, mark) = (artifacts.named()[0].id, store.claim(task, 0).unwrap().unwrap());
    store.append(&store::Entry::of(Report::new(task, 1, mark, Status::Completed), artifacts)).unwrap();
    (task, image)
}

#[tokio::test]
async fn a_journal_of_format_1_opens_whole() {
    let ((_folder, path), id, device, task) =
        (new_file(), JournalId::generate(), DeviceId::generate(), TaskId::generate());
    let frame = format!(
        r#"{{"report":{{"task_id":"{task}","seq":2,"mark":7,"status":"completed","position":3,"output":"done"}}}}"#
    );
    let old = Connection::open(&path).unwrap();
    old.execute_batch(FORMAT_1).unwrap();
    old.execute("INSERT INTO journal VALUES (?1, ?2)", [id.0, device.0]).unwrap();
    old.execute("INSERT INTO tasks VALUES (7, ?1, 0, 1, 0)", [task.0]).unwrap();
    old.execute("INSERT INTO reports VALUES (7, 2, 1, ?1)", params![frame.as_bytes()]).unwrap();
    old.execute("INSERT INTO records VALUES ('peers', 'one', '42')", []).unwrap();
    drop(old);

    let journal = Journal::open(&path, device, &["peers"]).unwrap();
    let state = journal.detach().await;
    assert_eq!((state.id, state.mark, state.open), (id, 7, vec![(task, 1)]));
    assert_eq!(journal.get("peers", "one").await, Ok(Some(42)));
    assert_eq!(journal.claim(task, 0).await, None);
    assert_eq!(journal.artifact(ArtifactId::generate()).await, Ok(None));
    let report = first_report(&journal, true).await;
    assert_eq!((report.seq, report.status, &*report.output), (2, Status::Completed, "done"));
}

#[test]
fn a_newer_journal_is_refused_untouched() {
    let (_folder, path) = new_file();
    Connection::open(&path)
        .unwrap()
        .execute_batch("CREATE TABLE future (x); PRAGMA user_version = 1000")
        .unwrap();
    let before = fs::read(&path).unwrap();
    let error = Journal::open(&path, DeviceId::generate(), &[]).err().unwrap();
    assert!(format!("{error:#}").contains("newer Longarm"));
    assert!(fs::read(&path).unwrap() == before);
}

#[tokio::test]
async fn an_artifact_survives_a_restart_and_goes_with_its_report() {
    let ((_folder, path), device) = (new_file(), DeviceId::generate());
    let (task, image) = store_an_image(&path, device);
    let journal = Journal::open(&path, device, &[]).unwrap();

    let without_streams = first_report(&journal, false).await;
    assert!(without_streams.artifacts.is_empty() && without_streams.output.contains("must upgrade"));
    assert_eq!(first_report(&journal, true).await.artifacts[0].id, image);
    assert_eq!(journal.artifact(image).await, Ok(Some(b"pixels".into())));
    journal.acknowledge(vec![(task, 1)]);
    assert_eq!(journal.artifact(image).await, Ok(None));
}

#[tokio::test]
async fn a_new_pairing_forgets_the_old_artifacts() {
    let (_folder, path) = new_file();
    let (_, image) = store_an_image(&path, DeviceId::generate());
    assert_eq!(Journal::open(&path, DeviceId::generate(), &[]).unwrap().artifact(image).await, Ok(None));
}

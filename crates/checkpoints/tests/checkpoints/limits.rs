//! What is not kept, and how much is.

use std::time::{Duration, SystemTime};

use crate::{Project, names};

#[test]
fn single_ignored_files_are_kept_and_ignored_folders_are_left_alone() {
    let mut project = Project::new(
        "git init -q; printf '.env\\nbuild/\\ndata/\\n' >.gitignore; mkdir -p build data node_modules/x; echo key >.env
         echo tracked >build/make.sh; git add -f build; echo precious >data/set; sleep 0.03",
    );
    let (task, summary) = project.run("rm -r .env build node_modules; echo >.gitignore; mv data moved");
    assert_eq!(
        names(&summary.changed),
        [".env", ".gitignore", "build/make.sh", "data/", "moved/set", "node_modules/"]
    );
    let (_, restored) = project.undo(task);
    let left: Vec<_> = restored.not_undoable.iter().map(|(path, _)| path).collect();
    assert_eq!(names(&left), ["data/", "moved/set", "node_modules/"]);
    assert_eq!(project.sh("cat .env build/make.sh moved/set"), "key\ntracked\nprecious");
}

#[test]
fn a_folder_that_stops_being_ignored_does_not_seem_new() {
    let mut project = Project::new("echo data/ >.gitignore; mkdir data; echo precious >data/set");
    let (_, summary) = project.run("rm .gitignore; touch data");
    assert_eq!(names(&summary.changed), [".gitignore"]);
    let (task, _) = project.run("rm -r data");
    project.undo_whole(task);
    assert_eq!(project.sh("cat data/set"), "precious");
}

#[test]
fn a_file_past_the_limit_is_named_and_never_deleted() {
    let mut project = Project::new("truncate -s 101M old");
    let (task, summary) = project.run("echo x >>old; truncate -s 101M new");
    assert_eq!(summary.not_kept, ["new", "old"].map(|path| (path.into(), "over 100 MB")));
    assert_eq!(project.undo(task).1.not_undoable.len(), 2);
    assert_eq!(project.sh("ls"), "new\nold");
}

#[test]
fn credential_stores_are_never_copied() {
    let mut project = Project::new("mkdir .ssh; echo secret >.ssh/key");
    assert_eq!(names(&project.run("echo other >.ssh/key; echo x >.netrc").1.changed), [""; 0]);
}

#[test]
fn a_write_through_another_name_is_seen() {
    let mut project = Project::new("echo one >a");
    project.run("ln a b; ln a ../outside");
    let (task, summary) = project.run("echo two >>../outside");
    assert_eq!(names(&summary.changed), ["a", "b"]);
    project.undo_whole(task);
    assert_eq!(project.sh("cat a b"), "one\none");
}

#[test]
fn more_changes_than_the_system_queues_are_all_seen() {
    let mut project = Project::new("echo one >last");
    let queued: usize = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .map_or(0, |it| it.trim().parse().unwrap());
    let (_, summary) = project.task(|project| {
        (0..queued / 2)
            .for_each(|number| std::fs::write(project.path.join((number % 2).to_string()), "x").unwrap());
        (0..queued / 2)
            .for_each(|number| std::fs::write(project.path.join((number % 2).to_string()), "y").unwrap());
        project.sh("echo two >last");
    });
    assert!(names(&summary.changed).contains(&"last"));
}

#[test]
fn five_hundred_turns_stay_within_the_cap_and_the_latest_can_be_undone() {
    let mut project = Project::new("head -c 1000000 /dev/urandom >base");
    project.cap = 8 << 20;
    let mut tasks = Vec::new();
    for turn in 0..500 {
        let (task, summary) = project.run(&format!("head -c 100000 /dev/urandom >file{}", turn % 7));
        assert!(summary.not_kept.is_empty(), "{turn}: {summary:?}");
        assert!(project.home.path().join("store.db").metadata().unwrap().len() <= project.cap, "{turn}");
        tasks.push(task);
    }
    assert!(project.checkpoints().recorded(tasks[0]).unwrap().is_none());
    tasks[490..].iter().rev().for_each(|&task| _ = project.undo_whole(task));

    project.checkpoints().tidy(SystemTime::now() + Duration::from_secs(1)).unwrap();
    assert!(project.checkpoints().recorded(tasks[499]).unwrap().is_none());
    assert!(project.home.path().join("store.db").metadata().unwrap().len() < 2 << 20);
}

#[test]
fn what_has_no_room_is_named() {
    let mut project = Project::new("head -c 3000000 /dev/urandom >large; echo one >small");
    project.cap = 4 << 20;
    let (task, summary) = project.run("rm large small");
    assert_eq!(summary.not_kept, [("large".into(), "no room for a copy")]);
    assert_eq!(names(&project.undo(task).1.restored), ["small"]);
}

#[test]
fn names_that_were_one_file_stay_one_and_no_other_name_is_changed() {
    let mut project = Project::new("echo one >a; ln a b; echo own >c; echo other >d");
    let (task, _) = project.run("echo two >>a; ln -f d c");
    project.undo_whole(task);
    assert_eq!(project.sh("test a -ef b; cat a c d"), "one\nown\nother");
}

#[test]
fn a_folder_that_the_task_locks_or_ignores_hides_nothing() {
    for hide in ["chmod 000 docs other", "echo docs/ >.gitignore"] {
        let mut project = Project::new("mkdir -p docs/deep; echo one | tee docs/a docs/deep/b >other");
        let before = project.tree();
        let (task, _) = project.run(&format!("echo junk >docs/a; rm docs/deep/b; {hide}"));
        project.run("true");
        project.undo_whole(task);
        assert_eq!(project.tree(), before, "{hide}");
    }
}

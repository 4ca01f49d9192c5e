//! An owner's home, a private home and two projects.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use longarm_agents::{Agent, Store};
use longarm_machine::folder::real_path;
use serde_json::Value;

const ROOT: &str = "LONGARM_STORE_TEST_ROOT";

pub struct Rig {
    pub owner: PathBuf,
    pub private: PathBuf,
    pub project: PathBuf,
    pub other: PathBuf,
    ledger: PathBuf,
}

/// Runs the calling test again in a process of its own, since the home folder comes from the environment.
pub fn with_homes(test: impl FnOnce(Rig)) {
    if let Some(root) = env::var_os(ROOT).map(PathBuf::from) {
        let [owner, private, project, other, ledger] =
            ["owner", "private", "app", "app-two", "ledger"].map(|name| root.join(name));
        for folder in [&owner, &private, &project, &other] {
            fs::create_dir(folder).unwrap();
        }
        return test(Rig { owner, private, project, other, ledger });
    }
    let folder = tempfile::tempdir().unwrap();
    let root = real_path(folder.path()).unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env_clear()
        .envs(env::var_os("SystemRoot").map(|value| ("SystemRoot", value)))
        .envs([("HOME", root.join("owner")), ("USERPROFILE", root.join("owner")), (ROOT, root)])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("ok. 1 passed"), "{said}");
}

impl Rig {
    pub fn store(&self, agent: &str) -> Store {
        Agent::custom(agent, "program", &[]).store(
            &self.private,
            &self.ledger,
            std::slice::from_ref(&self.project),
        )
    }
}

pub fn write(path: impl AsRef<Path>, content: impl ToString) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content.to_string()).unwrap();
}

pub fn add_line(path: impl AsRef<Path>, record: Value) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    writeln!(fs::File::options().create(true).append(true).open(path).unwrap(), "{record}").unwrap();
}

/// Empty if there is no such file.
pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The text of every file below `folder`.
pub fn all_in(folder: impl AsRef<Path>) -> String {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| if path.is_dir() { all_in(path) } else { read(path) }).collect()
}

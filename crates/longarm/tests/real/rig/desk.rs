//! An owner with a terminal, and a daemon that has a sandbox.

use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
};

use longarm_testkit::{
    gitea::Gitea,
    harness::{ACCOUNT, Browser, Device, Gateway, Stack, text, with},
};
use serde_json::{Value, json};

use super::tool;

pub struct Desk {
    pub stack: Stack,
    pub home: PathBuf,
    /// The folder of the workspace that calls go to.
    pub folder: PathBuf,
}

/// A script that prints each of these commands that succeeds.
pub fn attempts(commands: &[&str]) -> String {
    commands.iter().map(|line| format!("if ({line}) >/dev/null 2>&1; then echo '{line}'; fi\n")).collect()
}

#[track_caller]
pub fn assert_advises(ended: &Value, words: &str) {
    let next = text(&ended["next"]);
    assert!(next.contains(words) && !next.contains("It is done"), "{ended}");
}

#[track_caller]
pub fn assert_refused(result: &Value, code: &str, words: &str) {
    assert!(result["error"]["code"] == code && text(&result["error"]["message"]).contains(words), "{result}");
}

impl Desk {
    pub async fn new() -> Self {
        Self::with_variables(&[]).await
    }

    /// In their values, `~` is the home folder and `$PATH` the usual one.
    pub async fn with_variables(variables: &[(&str, &str)]) -> Self {
        Self::with(&[], variables).await
    }

    /// `flags` are the gateway's.
    pub async fn with(flags: &[&str], variables: &[(&str, &str)]) -> Self {
        let gateway = Gateway::start(flags).await;
        let mut device = Device::pair(&gateway, "Home PC").await;
        device.use_sandbox();
        let tools =
            ["rust/bin", "python/bin", "pnpm/node_modules/.bin"].map(|it| tool(it).display().to_string());
        let (home, path) = (
            device.home.path().to_owned(),
            format!("{}:{}", tools.join(":"), std::env::var("PATH").unwrap()),
        );
        for (name, value) in [("PATH", "$PATH")].iter().chain(variables) {
            let value = value.replace('~', home.to_str().unwrap()).replace("$PATH", &path);
            device.home.env.push(((*name).into(), value));
        }
        let desk = Self { folder: device.folder.clone(), home, stack: Stack::around(gateway, device).await };
        desk.owner("git config --global user.name Tester; git config --global user.email t@example.com");
        desk.owner("git config --global init.defaultBranch main");
        desk
    }

    pub async fn with_repository() -> Self {
        let desk = Self::new().await;
        desk.owner("git init -q; echo one >file; git add .; git commit -qm first");
        desk
    }

    /// Pushes `main` to a new repository there, with a login that git stores. Gives its URL.
    pub async fn publish_to(&self, gitea: &Gitea, name: &str) -> String {
        let remote = gitea.create_repository(name).await;
        let login = gitea.url.replace("://", &format!("://{}:{}@", gitea.user, gitea.token));
        self.owner(&format!("git config --global credential.helper store; echo {login} >~/.git-credentials"));
        self.owner(&format!("git remote add origin {remote}; git push -qu origin main"));
        remote
    }

    /// With `main` on `~/origin.git`, which `~/other` has cloned too.
    pub async fn with_remote() -> Self {
        let desk = Self::with_repository().await;
        desk.owner(
            "git init -q --bare ~/origin.git; git remote add origin ~/origin.git; git push -qu origin main",
        );
        desk.owner("git clone -q ~/origin.git ~/other");
        desk
    }

    /// Runs a line in the owner's terminal.
    pub fn terminal(&self, folder: &Path, line: &str) -> Output {
        let mut bash = Command::new("bash");
        bash.args(["-c", line]).current_dir(folder).envs(self.stack.device.home.env.iter().cloned());
        bash.env("HOME", &self.home).env("GIT_EDITOR", "false").output().unwrap()
    }

    /// The output of commands of the owner's that must succeed.
    #[track_caller]
    pub fn owner(&self, line: &str) -> String {
        let output = self.terminal(&self.folder, &format!("set -e; {line}"));
        let [printed, errors] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        assert!(output.status.success(), "{line}\n{printed}{errors}");
        printed
    }

    /// Runs `longarm device` with these words, in the home folder.
    pub async fn device(&self, words: &str) -> String {
        self.stack.device.home.run(&Vec::from_iter(["device"].into_iter().chain(words.split(' ')))).await
    }

    /// Sends later calls to a folder below the home folder.
    pub async fn open(&mut self, folder: &str) {
        self.enter(json!({ "path": self.home.join(folder) })).await;
    }

    /// Sends later calls to a worktree of this workspace.
    pub async fn open_branch(&mut self, branch: &str) {
        self.enter(json!({ "path": self.folder, "branch": branch })).await;
    }

    async fn enter(&mut self, arguments: Value) {
        let opened = self.stack.client.call("workspace_open", arguments).await;
        assert!(opened["path"].is_string(), "{opened}");
        (self.stack.workspace_id, self.folder) =
            (text(&opened["workspace_id"]), text(&opened["path"]).into());
    }

    /// The task once it has ended or needs a person.
    pub async fn run(&self, line: &str) -> Value {
        self.run_with(line, json!({})).await
    }

    pub async fn run_with(&self, line: &str, more: Value) -> Value {
        self.stack.call("shell_run", with(&json!({ "command": line, "wait_seconds": 50 }), more)).await
    }

    pub async fn start(&self, line: &str) -> Value {
        self.stack.store("shell_run", json!({ "command": line })).await
    }

    /// The output of a command that must succeed unasked.
    pub async fn output(&self, line: &str) -> String {
        let ended = self.run(line).await;
        assert!(ended["exit_code"] == 0 && ended["sandboxed"] == true, "{line}: {ended}");
        text(&ended["output"])
    }

    /// Runs a command, and gives one answer to its one question.
    pub async fn answering(&self, line: &str, decision: &str) -> Value {
        let ended = self.stack.client.decide(&self.run(line).await, decision).await;
        assert_eq!(ended["status"], "completed", "{ended}");
        ended
    }

    /// A task that must complete unasked.
    pub async fn does(&self, tool: &str, arguments: Value) -> Value {
        self.stack.client.completed(&self.stack.call(tool, arguments).await).await
    }

    /// A task that must ask once, and then complete. Gives the question in full, and the result.
    pub async fn allowing(&self, tool: &str, arguments: Value) -> (String, Value) {
        let asked = self.stack.call(tool, arguments).await;
        let question = self.question(&asked).await;
        (question, self.stack.client.completed(&self.stack.client.decide(&asked, "allow").await).await)
    }

    /// As the console shows it.
    pub async fn question(&self, asked: &Value) -> String {
        assert_eq!(asked["status"], "needs_approval", "{asked}");
        let person = Browser::signed_in(&self.stack.gateway.url, ACCOUNT).await;
        person.get(&text(&asked["approval"]["url"])).await.html
    }

    /// What a turn of an agent's says, which runs one command unasked.
    pub async fn agent_runs(&self, agent: &str, line: &str) -> String {
        let arguments = json!({ "agent": agent, "message": format!("[[run {line}\n:]]") });
        text(&self.stack.client.completed(&self.stack.call("agent_send", arguments).await).await["output"])
    }

    pub async fn cancel(&self, task: &Value) {
        self.stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
        self.stack.client.wait_for(task, "cancelled").await;
    }

    pub async fn restart(&mut self) {
        self.stack.take_device_offline().await;
        self.stack.bring_device_online().await;
    }
}

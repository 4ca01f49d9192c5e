//! A paired computer: a home folder, a project folder in it, and `longarm device run`.

use std::path::{Path, PathBuf};

use super::{ACCOUNT, Gateway, Home, Process, binary};

/// With `LONGARM_TEST_SANDBOX=1`, daemons have a sandbox unless their test is about having none.
pub fn is_sandbox_run() -> bool {
    std::env::var_os("LONGARM_TEST_SANDBOX").is_some_and(|value| value == "1")
}

pub struct Device {
    pub id: String,
    /// Allowed at `ask`.
    pub folder: PathBuf,
    /// Of `device run`. Change them before [`Self::start`].
    pub flags: Vec<&'static str>,
    pub process: Option<Process>,
    pub home: Home,
}

impl Device {
    /// Pairs with [`ACCOUNT`], allows the folder and adds the agent `scripted`. The daemon is not started.
    pub async fn pair(gateway: &Gateway, name: &str) -> Self {
        Self::pair_through(&gateway.url, gateway, ACCOUNT, name).await
    }

    /// The same for any account, reaching the gateway at `url`.
    pub async fn pair_through(url: &str, gateway: &Gateway, account: &str, name: &str) -> Self {
        Self::pair_in_home(Home::default(), url, gateway, account, name).await
    }

    pub async fn pair_in_home(home: Home, url: &str, gateway: &Gateway, account: &str, name: &str) -> Self {
        let code = gateway.home.run(&["pairing-code", "--account", account]).await;
        home.run(&["device", "pair", url, "--name", name, "--code", &code]).await;
        let identity: serde_json::Value =
            serde_json::from_slice(&std::fs::read(home.state().join("device/identity.json")).unwrap())
                .unwrap();
        let device = Self::at(home, super::text(&identity["device_id"]));
        device.allow("ask").await;
        if is_sandbox_run() {
            device.home.run(&["device", "allow", "project", "--readable", "signals"]).await;
        }
        let conversations = device.home.path().join("conversations");
        device.add_scripted_agent("scripted", &["--state", conversations.to_str().unwrap()]).await;
        device
    }

    /// The device `id`, whose state is in `home`, with an empty project folder.
    pub fn at(home: Home, id: String) -> Self {
        let folder = home.path().join("project");
        std::fs::create_dir(&folder).unwrap();
        std::fs::create_dir(home.path().join("signals")).unwrap();
        let flags = ["--no-discovery"].into_iter().chain((!is_sandbox_run()).then_some("--no-sandbox"));
        Self { id, folder, flags: flags.collect(), process: None, home }
    }

    pub async fn add_scripted_agent(&self, name: &str, flags: &[&str]) {
        let (program, mut command) = (binary("scripted-agent"), vec!["device", "agent", "add", name]);
        if is_sandbox_run() {
            command.extend(["--writable", "conversations", "--readable", "signals"]);
        }
        self.home.run(&[&command, &["--", program.to_str().unwrap()][..], flags].concat()).await;
    }

    /// For the next start, also in a run that has one.
    pub fn forgo_sandbox(&mut self) {
        self.use_sandbox();
        self.flags.push("--no-sandbox");
    }

    /// For the next start.
    pub fn use_sandbox(&mut self) {
        self.flags.retain(|flag| *flag != "--no-sandbox");
    }

    pub async fn allow(&self, access: &str) {
        self.home.run(&["device", "allow", self.folder.to_str().unwrap(), "--access", access]).await;
    }

    pub fn start(&mut self) {
        self.process = Some(self.home.spawn(&[&["device", "run"], &self.flags[..]].concat()));
    }

    pub fn daemon(&mut self) -> &mut Process {
        self.process.as_mut().expect("the daemon was started")
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.daemon().kill().await;
    }

    /// Our id for a process in the folder, which the scripted agent has named by its own id and its namespace.
    pub fn process(&self, named: &str) -> Option<u32> {
        let Some((id, namespace)) = named.trim().split_once(' ') else { return named.trim().parse().ok() };
        let is_it = |process: &PathBuf| {
            let leads = |link: &str, to: &Path| process.join(link).read_link().is_ok_and(|end| end == to);
            let status = std::fs::read_to_string(process.join("status")).unwrap_or_default();
            let ids = status.lines().find(|line| line.starts_with("NSpid:")).unwrap_or_default();
            ids.rsplit('\t').next() == Some(id)
                && leads("ns/pid", namespace.as_ref())
                && leads("cwd", &self.folder)
        };
        let found = std::fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path()).find(is_it)?;
        found.file_name()?.to_str()?.parse().ok()
    }

    /// The lines of a file in the folder; none if it is missing.
    pub fn lines(&self, file: &str) -> Vec<String> {
        std::fs::read_to_string(self.folder.join(file)).unwrap_or_default().lines().map(Into::into).collect()
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
}

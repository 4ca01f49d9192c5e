//! Real MCP hosts in front of the gateway, signing in as they do for users.

mod browser;
mod coding_clis;
mod conformance;
mod contextforge;
mod sdks;

use std::{fs, process::Stdio};

use longarm_testkit::harness::{ACCOUNT, Browser, PASSWORD, eventually};
use tokio::process::{Child, Command};

/// A turn that leaves a record apart from Longarm's.
const MESSAGE: &str = "[[append sent.txt arrived]] [[say hello from the agent]]";

/// A program whose output goes to a file.
struct Running {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let log = tempfile::Builder::new().append(true).tempfile().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        Self { child: command.stdout(output()).stderr(output()).kill_on_drop(true).spawn().unwrap(), log }
    }

    fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// Waits for the link that the program prints, and does what a person would with it.
    async fn sign_in(&mut self, gateway_url: &str) {
        let link = eventually("a link to sign in is printed", async || {
            let (exited, output) = (self.child.try_wait().unwrap(), self.output());
            let start = output.find(&format!("{gateway_url}/oauth/authorize?"));
            assert!(start.is_some() || exited.is_none(), "it exited without a link");
            let (link, _) = output[start?..].split_once(|it: char| it.is_whitespace() || it.is_control())?;
            Some(link.to_owned())
        })
        .await;
        let person = Browser::new(gateway_url);
        let consent =
            person.submit(&person.get(&link).await, &[("username", ACCOUNT), ("password", PASSWORD)]).await;
        let callback = person.submit(&consent, &[("decision", "allow")]).await.location();
        // A program may stop listening as soon as it has the code.
        let _ = person.request("GET", callback.as_str()).send().await;
    }

    /// Its output, once it has exited with success.
    async fn succeed(mut self) -> String {
        let status = eventually("the program exits", async || self.child.try_wait().unwrap()).await;
        assert!(status.success(), "{status}");
        self.output()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- its output\n{}", self.output());
        }
    }
}

/// Runs an ES module with the packages that `.ci/install` put in `folder`.
fn node(folder: &str, source: &str) -> Command {
    let mut command = Command::new("node");
    command
        .args(["--input-type=module", "--eval", source])
        .current_dir(crate::rig::tool(folder))
        .stdin(Stdio::null());
    command
}

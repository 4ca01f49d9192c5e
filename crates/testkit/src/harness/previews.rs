//! Starting a server in a workspace, and getting into its preview.

use serde_json::{Value, json};

use super::{Browser, Stack, binary, eventually, text};

impl Stack {
    /// The command line that starts the test's web server. A sandbox is let see its program.
    pub async fn web_app(&self, address: &str) -> String {
        let (folder, program) = (self.device.folder.to_str().unwrap(), binary("web-app"));
        self.device.home.run(&["device", "allow", folder, "--readable", program.to_str().unwrap()]).await;
        format!("'{}' '{address}'", program.display())
    }

    /// Gives its task, and its port.
    pub async fn serve_web_app(&self, address: &str) -> (Value, u64) {
        let command = self.web_app(address).await;
        let task =
            self.store("shell_run", json!({ "command": command, "retry_token": uuid::Uuid::new_v4() })).await;
        let port =
            eventually("it listens", async || self.client.status(&task).await["ports"][0].as_u64()).await;
        (task, port)
    }

    pub async fn preview_link(&self, port: u64) -> String {
        text(&self.call("preview_open", json!({ "port": port })).await["url"])
    }
}

impl Browser {
    /// Agrees to whatever the link's page says, and gives the preview's origin.
    pub async fn enter_preview(&self, link: &str) -> String {
        let entrance = self.post(link, &[]).await.location();
        assert_eq!(self.get(entrance.as_str()).await.location().path(), "/");
        entrance.origin().ascii_serialization()
    }
}

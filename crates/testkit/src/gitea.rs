//! A real Gitea on loopback, with SQLite, LFS and one user. It refuses to run as root.

use std::{fs, path::Path, process::Stdio};

use reqwest::{Client, Method};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::harness::{eventually, free_port, until};

const USER: &str = "owner";

pub struct Gitea {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    /// An administrator, who owns the repositories.
    pub user: String,
    /// Also serves git as the password.
    pub token: String,
    client: Client,
    _server: Child,
    _folder: TempDir,
}

impl Gitea {
    pub async fn start(program: &Path) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let url = format!("http://127.0.0.1:{port}");
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nDISABLE_SSH = true\n\
             OFFLINE_MODE = true\nLFS_START_SERVER = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n\
             [security]\nINSTALL_LOCK = true\n[oauth2]\nENABLED = false\n\
             [cron.update_checker]\nENABLED = false\n[queue]\nTYPE = channel\n[log]\nLEVEL = Error\n"
        );
        fs::write(folder.path().join("app.ini"), settings).unwrap();
        let gitea = |arguments: &str| {
            let mut command = Command::new(program);
            command.arg("--work-path").arg(folder.path()).arg("--config").arg(folder.path().join("app.ini"));
            command.args(arguments.split(' ')).current_dir(&folder).stdin(Stdio::null()).kill_on_drop(true);
            command.env_clear().env("HOME", folder.path()).env("USER", "gitea").env("PATH", "/usr/bin:/bin");
            command
        };
        let run = async |arguments: &str| {
            let output = gitea(arguments).output().await.unwrap();
            assert!(output.status.success(), "gitea {arguments}: {output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        run("migrate").await;
        let created = run(&format!(
            "admin user create --admin --username {USER} --email {USER}@example.com --random-password \
             --must-change-password=false --access-token"
        ))
        .await;
        let token = created.split_whitespace().rfind(|word| word.len() == 40).expect("a token").into();
        let (server, client) =
            (gitea("web --quiet").spawn().unwrap(), Client::builder().no_proxy().tls_certs_only([]));
        let client = client.build().unwrap();
        until("Gitea answers", async || client.get(format!("{url}/api/healthz")).send().await.is_ok()).await;
        Self { url, user: USER.into(), token, client, _server: server, _folder: folder }
    }

    /// Calls the API below `/api/v1`, and expects success. Add `?sudo=NAME` to act as another user.
    pub async fn api(&self, method: Method, path: &str, body: Value) -> Value {
        let request = self.client.request(method, format!("{}/api/v1/{path}", self.url));
        answer(request.bearer_auth(&self.token).json(&body)).await
    }

    /// An empty private repository whose default branch is `main`. Gives its clone URL, which holds no login.
    pub async fn create_repository(&self, name: &str) -> String {
        let repository = json!({ "name": name, "private": true, "default_branch": "main" });
        self.api(Method::POST, "user/repos", repository).await["clone_url"].as_str().unwrap().into()
    }

    /// `state` is `pending`, `success`, `failure`, `error` or `skipped`.
    pub async fn set_status(&self, repository: &str, commit: &str, name: &str, state: &str) {
        let path = format!("repos/{USER}/{repository}/statuses/{commit}");
        self.api(Method::POST, &path, json!({ "context": name, "state": state })).await;
    }

    pub async fn add_review_comment(&self, repository: &str, number: u64, path: &str, line: u64, text: &str) {
        let review =
            json!({ "event": "COMMENT", "comments": [{ "path": path, "new_position": line, "body": text }] });
        self.api(Method::POST, &format!("repos/{USER}/{repository}/pulls/{number}/reviews"), review).await;
    }

    pub async fn pull_request(&self, repository: &str, number: u64) -> Value {
        self.api(Method::GET, &format!("repos/{USER}/{repository}/pulls/{number}"), Value::Null).await
    }

    /// Plays a runner of Gitea Actions: waits for a job that `runs-on: test`, and ends it with this log.
    pub async fn end_next_job(&self, passes: bool, log: &str) {
        let post = |name: &str, body: Value| {
            self.client.post(format!("{}/api/actions/runner.v1.RunnerService/{name}", self.url)).json(&body)
        };
        let mut runner =
            self.api(Method::POST, "admin/actions/runners/registration-token", Value::Null).await;
        runner =
            answer(post("Register", json!({ "name": "test", "token": runner["token"], "labels": ["test"] })))
                .await;
        let own = |field: &str| runner["runner"][field].as_str().unwrap();
        let call = |name, body| {
            answer(
                post(name, body).header("x-runner-uuid", own("uuid")).header("x-runner-token", own("token")),
            )
        };
        let next = async || call("FetchTask", json!({})).await.pointer("/task/id").cloned();
        let (task, time) = (eventually("a job is queued", next).await, "2025-01-02T03:04:05Z");
        let rows = Vec::from_iter(log.lines().map(|line| json!({ "time": time, "content": line })));
        call("UpdateLog", json!({ "taskId": task, "rows": rows, "noMore": true })).await;
        call("UpdateTask", json!({ "state": { "id": task, "result": if passes { "RESULT_SUCCESS" } else { "RESULT_FAILURE" }, "stoppedAt": time } }))
            .await;
    }
}

async fn answer(request: reqwest::RequestBuilder) -> Value {
    let response = request.send().await.unwrap();
    let (url, status) = (response.url().clone(), response.status());
    let text = response.text().await.unwrap();
    assert!(status.is_success(), "{url}: {status} {text}");
    serde_json::from_str(&text).unwrap_or_default()
}

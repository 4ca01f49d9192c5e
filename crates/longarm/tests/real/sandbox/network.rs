//! A workspace's own loopback, and its ways out.

use longarm_testkit::harness::{assert_has, eventually, text};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use crate::rig::desk::{Desk, assert_advises};
use crate::rig::isolated;

/// Sends loopback requests through the proxy too.
const CURL: &str = "curl --silent --noproxy ''";

/// Starts a server that answers with the first line of each request.
pub async fn server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        loop {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            let first = lines.next_line().await.unwrap().unwrap();
            while !lines.next_line().await.unwrap().unwrap().is_empty() {}
            lines.get_mut().write_all(format!("HTTP/1.1 200 OK\r\n\r\n{first}\n").as_bytes()).await.unwrap();
        }
    });
    address
}

async fn listening(desk: &Desk, task: &Value) -> Value {
    eventually("it listens", async || {
        Some(desk.stack.client.status(task).await["ports"].take()).filter(Value::is_array)
    })
    .await
}

#[test]
fn a_new_host_is_asked_about_once_and_a_denied_one_is_named() {
    isolated(async {
        let (desk, address) = (Desk::new().await, server().await);
        let line = format!("{CURL} '{address}/plain?a=1' && {CURL} --proxytunnel {address}/tunnel");
        assert_eq!(
            desk.answering(&line, "allow").await["output"],
            "GET /plain?a=1 HTTP/1.1\nGET /tunnel HTTP/1.1\n"
        );
        let denied = desk
            .answering(&format!("{CURL} {address}; curl --silent {address} || echo refused"), "deny")
            .await;
        let output = format!("Longarm's sandbox: access to {address} was not approved\nrefused\n");
        assert_has(&denied, json!({ "output": output, "hosts_not_approved": [address] }));
    });
}

#[test]
fn a_client_is_told_that_a_plain_connection_closes() {
    isolated(async {
        let (desk, address) = (Desk::new().await, server().await);
        let answer = text(&desk.answering(&format!("{CURL} --include {address}"), "allow").await["output"]);
        assert!(answer.contains("Connection: close") && answer.ends_with("GET / HTTP/1.1\n"), "{answer}");
    });
}

#[test]
fn a_command_that_ran_out_of_time_names_the_host_that_it_waited_for() {
    isolated(async {
        let (desk, address) = (Desk::new().await, server().await);
        let waiting = desk.run_with(&format!("{CURL} {address}"), json!({ "timeout_seconds": 1 })).await;
        assert_advises(&desk.stack.client.wait_for(&waiting, "failed").await, "hosts_not_approved");
    });
}

#[test]
fn one_answer_covers_a_registry_and_always_covers_the_project() {
    isolated(async {
        let outer = format!("http://{}", server().await);
        let mut desk = Desk::with_variables(&[("HTTP_PROXY", &outer), ("NO_PROXY", "127.0.0.1")]).await;
        desk.owner("git init -q; git commit -qm first --allow-empty; mkdir sub");
        let install = "curl -s pypi.org/simple files.pythonhosted.org/a";
        let fetched = "GET http://pypi.org/simple HTTP/1.1\nGET http://files.pythonhosted.org/a HTTP/1.1\n";
        assert_eq!(desk.answering(install, "allow").await["output"], fetched);
        desk.open_branch("one").await;
        desk.answering(install, "allow_always").await;
        desk.open("project/sub").await;
        assert_eq!(desk.output(install).await, fetched);
        assert!(
            desk.device("approvals list")
                .await
                .ends_with("project\n  the package registry PyPI, in the whole project")
        );

        desk.stack.other_workspace("ask").await;
        desk.open("other").await;
        desk.answering(install, "deny").await;
        desk.device("allow other --host pypi.org").await;
        assert_eq!(desk.output(install).await, fetched);
    });
}

#[test]
fn a_workspaces_tasks_share_a_loopback_and_no_other_does() {
    isolated(async {
        let mut desk = Desk::new().await;
        desk.stack.device.write("page", "served");
        let serving = desk.start("python -m http.server 5173 --bind 127.0.0.1").await;
        assert_eq!(listening(&desk, &serving).await, json!([5173]));
        let fetch = "curl -sS localhost:5173/page";
        assert_eq!(desk.output(fetch).await, "served");
        assert!(desk.agent_runs("scripted", fetch).await.contains("served"));
        let reader = desk
            .stack
            .call("agent_send", json!({ "message": format!("[[run {fetch}]]"), "read_only": true }))
            .await;
        assert!(!text(&desk.stack.client.completed(&reader).await["output"]).contains("served"));
        assert!(!desk.terminal(&desk.home, fetch).status.success());

        desk.stack.other_workspace("ask").await;
        desk.open("other").await;
        assert_advises(&desk.run(&format!("{fetch}; true")).await, "local_ports");
        desk.cancel(&serving).await;
        assert!(desk.stack.client.status(&serving).await["ports"].is_null());

        desk.device("allow other --access full").await;
        assert_eq!(listening(&desk, &desk.start("python -m http.server 5174").await).await, json!([5174]));
    });
}

#[test]
fn the_owners_own_port_is_reached_after_an_approval_and_for_that_task_alone() {
    isolated(async {
        let (desk, address) = (Desk::new().await, server().await);
        let port: u16 = address.rsplit(':').next().unwrap().parse().unwrap();
        let (fetch, ports, answer) =
            (format!("curl -s localhost:{port}"), json!({ "local_ports": [port] }), "GET / HTTP/1.1\n");
        let denied = desk.stack.client.decide(&desk.run_with("touch ran", ports.clone()).await, "deny").await;
        assert!(denied["status"] == "failed" && !desk.folder.join("ran").exists(), "{denied}");
        assert_eq!(
            desk.stack.client.decide(&desk.run_with(&fetch, ports.clone()).await, "allow").await["output"],
            answer
        );
        assert_advises(&desk.run(&fetch).await, "local_ports");

        let turn = desk
            .stack
            .call("agent_send", json!({ "message": format!("[[run {fetch}]]"), "local_ports": [port] }))
            .await;
        assert!(text(&desk.stack.client.decide(&turn, "allow_always").await["output"]).contains(answer));
        assert_eq!(desk.run_with(&fetch, ports).await["output"], answer);

        desk.device(&format!("allow project --port {port}")).await;
        assert_eq!(desk.output(&fetch).await, answer);

        let unanswered = desk.run_with("curl -s localhost:9", json!({ "local_ports": [9] })).await;
        assert_advises(&desk.stack.client.decide(&unanswered, "allow").await, "Nothing listens on port 9");
    });
}

#[test]
fn an_agents_provider_is_reached_unasked_by_that_agent_alone() {
    isolated(async {
        let (desk, address) = (Desk::new().await, server().await);
        let program = longarm_testkit::harness::binary("scripted-agent");
        desk.device(&format!("agent add scripted --host {address} -- {}", program.display())).await;
        let said = desk
            .agent_runs("scripted", &format!("{CURL} {address}/proxied && curl --silent {address}/direct"))
            .await;
        assert_eq!(said.trim(), "GET /proxied HTTP/1.1\nGET /direct HTTP/1.1");
        let denied = desk.answering(&format!("curl --silent {address}; {CURL} {address}"), "deny").await;
        assert!(!text(&denied["output"]).contains("GET"), "{denied}");
    });
}

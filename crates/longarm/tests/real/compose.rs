//! The files in deploy/, under podman and the real Compose, with stand-ins for the official images.

use std::{fs, path::Path, process::Command};

use longarm_testkit::harness::{Home, PASSWORD, binary, eventually, until};
use serde_json::{Value, json};

use crate::rig;

const URL: &str = "https://localhost";
const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Runs the calling `#[test]` again beside a container engine, with no network but their own.
fn with_engine(test: impl Future<Output = ()>) {
    if std::env::var_os("DOCKER_HOST").is_some_and(|host| host == "unix:///run/rig/engine.sock") {
        return tokio::runtime::Runtime::new().unwrap().block_on(test);
    }
    let tools = rig::tool("containers");
    let output = Command::new("unshare")
        .args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args(["sh", "-euc", include_str!("compose/engine.sh"), "engine"])
        .args([&tools, &std::env::current_exe().unwrap()])
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env_clear()
        .env("PATH", format!("/usr/sbin:/usr/bin:/sbin:/bin:{}/bin", tools.display()))
        .env("LONGARM_BINARIES", binary("longarm").parent().unwrap())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{printed}");
    assert!(output.status.success() && printed.contains("1 passed"), "the run failed (it needs root)");
}

/// Runs lines as the manual has them, in a copy of deploy/.
fn shell(folder: &Path, script: &str) -> String {
    let script = script.replace("docker compose", "timeout 200 docker-compose");
    let output = Command::new("sh").args(["-ec", &script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

async fn call(home: &Home, tool: &str, arguments: Value) -> Option<Value> {
    let outcome = home.try_run(&["call", "--json", tool, &arguments.to_string()], "").await;
    serde_json::from_str(outcome.stdout.lines().last()?).ok()
}

async fn open_a_preview(home: &Home, http: &reqwest::Client, workspace: &Value) {
    let serve = json!({ "workspace_id": workspace, "command": binary("web-app"), "wait_seconds": 1 });
    let server = call(home, "shell_run", serve).await.unwrap();
    let open = async || {
        call(home, "preview_open", json!({ "workspace_id": workspace })).await?["url"]
            .as_str()
            .map(String::from)
    };
    let link = eventually("the server listens", open).await;
    let sign_in = http.post(format!("{URL}/sign-in")).form(&[("username", "owner"), ("password", PASSWORD)]);
    sign_in.send().await.unwrap().error_for_status().unwrap();
    let page = http.post(link).form(&[("path", "/")]).send().await.unwrap();
    assert!(page.url().port().is_some_and(|port| (8443..=8446).contains(&port)), "{}", page.url());
    assert_eq!(page.text().await.unwrap(), "The shop");
    call(home, "task_cancel", json!({ "task_id": server["task_id"] })).await.unwrap();
}

#[test]
fn the_compose_stack_serves_over_tls_and_keeps_everything() {
    with_engine(async {
        let mut home = Home::default();
        let (root, deploy) = (home.path().to_owned(), &home.path().join("deploy"));
        fs::create_dir(root.join("binary")).unwrap();
        fs::copy(binary("longarm"), root.join("binary/longarm")).unwrap();
        shell(&root, &format!("cp -R '{CHECKOUT}/deploy' ."));
        shell(
            &root,
            "podman build -q --network=host --build-context binary=binary -t docker.io/library/longarm:local deploy",
        );
        fs::write(deploy.join(".env"), "LONGARM_DOMAIN=localhost\n").unwrap();
        shell(deploy, "docker compose up -d --wait");

        // For this name Caddy signs the certificate itself.
        let read_authority = "docker compose exec -T caddy cat /data/caddy/pki/authorities/local/root.crt";
        let authority = shell(deploy, read_authority);
        fs::write(root.join("authority.pem"), &authority).unwrap();
        let http = reqwest::Client::builder()
            .tls_certs_only([reqwest::Certificate::from_pem(authority.as_bytes()).unwrap()])
            .cookie_store(true)
            .build()
            .unwrap();
        until("Caddy answers", async || http.get(format!("{URL}/readyz")).send().await.is_ok()).await;
        let log = shell(deploy, "docker compose logs gateway");
        let link = log
            .split_whitespace()
            .find(|word| word.starts_with("https://localhost/set-password"))
            .expect(&log);
        let form = [("code", link.split_once("code=").unwrap().1), ("password", PASSWORD)];
        http.post(link).form(&form).send().await.unwrap().error_for_status().unwrap();
        let longarm =
            |command: &str| shell(deploy, &format!("docker compose exec -T gateway longarm {command}"));
        assert!(!longarm("account list").contains("no password"));
        assert_eq!(shell(deploy, "docker compose exec -T gateway id -u"), "10001");

        home.env = vec![
            ("SSL_CERT_FILE".into(), root.join("authority.pem").display().to_string()),
            ("LONGARM_URL".into(), URL.into()),
            ("LONGARM_TOKEN".into(), longarm("token create --account owner")),
        ];
        fs::create_dir(root.join("project")).unwrap();
        home.run(&["device", "pair", URL, "--code", &longarm("pairing-code --account owner")]).await;
        home.run(&["device", "allow", "project", "--access", "full"]).await;
        home.run(&["device", "agent", "add", "scripted", "--", binary("scripted-agent").to_str().unwrap()])
            .await;
        let _daemon = home.spawn(&["device", "run", "--no-discovery", "--no-sandbox"]);
        let online = async || {
            let device = call(&home, "list_devices", json!({})).await?["devices"][0].take();
            (device["online"] == true).then(|| device["workspaces"][0]["workspace_id"].clone())
        };
        let workspace = eventually("the device is online", online).await;
        let peer = call(&home, "agent_create_peer", json!({ "workspace_id": workspace })).await.unwrap();
        let send = async |name: &str| {
            let message = format!("[[append ran {name}]]");
            let arguments = json!({ "workspace_id": workspace, "peer_id": peer["peer_id"], "message": message, "retry_token": name });
            let task = eventually("the gateway answers", async || {
                // While containers come and go, a gateway may rightly say to repeat the call.
                call(&home, "agent_send_peer", arguments.clone())
                    .await
                    .filter(|task| task["error"]["code"] != "unavailable")
            })
            .await;
            assert_eq!(task["status"], "completed", "{task}");
            task["task_id"].clone()
        };
        let first = send("first").await;
        fs::write(root.join("project/index.html"), "The shop").unwrap();
        open_a_preview(&home, &http, &workspace).await;

        shell(deploy, "docker compose down; docker compose up -d --wait");
        assert_eq!(send("first").await, first);
        send("restarted").await;
        assert_eq!(shell(deploy, read_authority), authority);

        shell(deploy, "docker compose exec -T postgres pg_dump -U longarm --format=custom > longarm.dump");
        send("unsaved").await;
        shell(
            deploy,
            "docker compose stop gateway
             docker compose exec -T postgres psql -U longarm postgres -c 'ALTER DATABASE longarm RENAME TO before_restore' -c 'CREATE DATABASE longarm'
             docker compose exec -T postgres pg_restore -U longarm --dbname=longarm --single-transaction --no-owner < longarm.dump
             docker compose up -d --wait",
        );
        assert_eq!(send("first").await, first);
        send("restored").await;

        shell(
            deploy,
            "echo COMPOSE_FILE=compose.yaml:compose.replicas.yaml >> .env; docker compose up -d --wait",
        );
        for service in ["gateway", "gateway-2"] {
            shell(deploy, &format!("docker compose stop {service}"));
            send(service).await;
            shell(deploy, &format!("docker compose up -d --wait --no-deps {service}"));
        }
        let ran = fs::read_to_string(root.join("project/ran")).unwrap();
        assert_eq!(ran, "first\nrestarted\nunsaved\nrestored\ngateway\ngateway-2\n");
        assert!(!shell(deploy, "docker compose logs").contains("[[append"), "no log holds a prompt");
        shell(deploy, "docker compose down --volumes");
    });
}

#[test]
fn the_kubernetes_manifests_take_their_host_from_one_line() {
    let kustomize = rig::tool("containers/bin/kustomize");
    let built = shell(Path::new(CHECKOUT), &format!("'{}' build deploy/kubernetes", kustomize.display()));
    assert!(built.contains("- host: longarm.example.com") && !built.contains("host: host"), "{built}");
}

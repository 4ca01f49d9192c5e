//! The owner's own settings, which the sandbox must neither defeat nor be defeated by.

use longarm_testkit::{
    harness::{ACCOUNT, Browser, Device, code, eventually, text, until},
    receiver::Receiver,
    scripted_model::KEY,
};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use super::{Scene, assert_holds, edit, set_variable};
use crate::rig::{RealAgent, for_each_agent, isolated};

async fn first_turn(scene: &Scene, message: &str) -> Value {
    scene.settled(&scene.call("agent_send", json!({ "message": message })).await).await
}

fn edit_json(device: &Device, file: &str, change: impl FnOnce(&mut Value)) {
    edit(device, file, |old| {
        let mut settings = serde_json::from_str(&old).unwrap_or_default();
        change(&mut settings);
        settings.to_string()
    });
}

const OPENCODE: &str = ".config/opencode/opencode.json";

#[test]
fn opencode_gets_its_own_provider_or_fails() {
    isolated(async {
        let mut scene = Scene::with(RealAgent::OpenCode, &[], |device| {
            set_variable(device, "GROQ_API_KEY", Some(KEY));
            set_variable(device, "CEREBRAS_API_KEY", Some(KEY));
        })
        .await;
        edit_json(&scene.device, OPENCODE, |settings| {
            let groq = json!({ "options": { "baseURL": format!("{}/v1", scene.model.url) }, "models": { "m3": {} } });
            (settings["provider"]["groq"], settings["model"]) = (groq, "groq/m3".into());
            settings.as_object_mut().unwrap().remove("enabled_providers");
        });
        let turn = first_turn(&scene, "[[say hello]]").await;
        assert_eq!([&turn["output"], &turn["model"]], ["hello", "groq/m3"], "{turn}");

        // A project cannot name a key for itself.
        scene.device.write("opencode.jsonc", "{ // ours\n \"model\": \"cerebras/llama3.1-8b\" }");
        let refused = first_turn(&scene, "[[say private]]").await;
        assert_eq!(code(&refused), "agent_auth_required");
        assert_holds(&refused["error"], "no key for its provider cerebras");

        std::fs::remove_file(scene.device.folder.join("opencode.jsonc")).unwrap();
        scene.device.write(&format!("../{OPENCODE}"), "{}");
        scene.stack.take_device_offline().await;
        set_variable(&mut scene.stack.device, "OPENAI_API_KEY", None);
        scene.stack.bring_device_online().await;
        assert_holds(&first_turn(&scene, "[[say private]]").await["error"], "not given CEREBRAS_API_KEY");
        assert!(
            scene.model.requests().iter().all(|request| !request.body.to_string().contains("say private"))
        );
    });
}

#[test]
fn gemini_reads_the_projects_instructions() {
    isolated(async {
        let scene = Scene::new(RealAgent::Gemini).await;
        scene.device.write("GEMINI.md", "Always answer in rhyme.");
        first_turn(&scene, "[[say hello]]").await;
        assert!(scene.last_request().contains("Always answer in rhyme."));
    });
}

#[test]
fn claude_codes_own_sandbox_gives_way_to_ours() {
    isolated(async {
        let scene = Scene::new(RealAgent::Claude).await;
        edit_json(&scene.device, ".claude/settings.json", |settings| {
            settings["sandbox"] = json!({ "enabled": true, "failIfUnavailable": true });
        });
        assert_eq!(first_turn(&scene, "[[shell touch made]]").await["changed_files"], json!(["made"]));
    });
}

#[test]
fn codex_says_that_it_cannot_reach_its_provider_and_reaches_a_local_one() {
    isolated(async {
        let scene = Scene::new(RealAgent::Codex).await;
        edit(&scene.device, ".codex/config.toml", |old| old.replace(&scene.model.url, "http://127.0.0.1:9"));
        let turn = scene.store("agent_send", json!({ "message": "[[say hello]]" })).await;
        let says_so =
            |now: &Value| now["phase"].as_str().is_some_and(|phase| phase.contains("cannot reach its model"));
        let waiting =
            eventually("it says so", async || Some(scene.client.status(&turn).await).filter(says_so)).await;
        assert_holds(&waiting["next"], "keeps trying");
        scene.client.call("task_cancel", json!({ "task_id": turn["task_id"] })).await;

        let (lm_studio, model) =
            (TcpListener::bind("127.0.0.1:1234").await.unwrap(), scene.model.url.replace("http://", ""));
        tokio::spawn(async move {
            while let Ok((mut near, _)) = lm_studio.accept().await {
                let mut far = TcpStream::connect(&model).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
            }
        });
        edit(&scene.device, ".codex/config.toml", |old| {
            old.replace(r#"provider = "mock""#, r#"provider = "lmstudio""#)
        });
        scene.store("agent_send", json!({ "message": "[[say locally]]" })).await;
        let has_arrived =
            async || scene.model.requests().iter().any(|it| it.body.to_string().contains("say locally"));
        until("the local provider is reached", has_arrived).await;
    });
}

#[test]
fn a_login_in_the_keyring_gets_advice_that_works() {
    isolated(async {
        let scene =
            Scene::with(RealAgent::Codex, &[], |device| set_variable(device, "OPENAI_API_KEY", None)).await;
        edit(&scene.device, ".codex/config.toml", |old| {
            let old = old.replace(r#"env_key = "OPENAI_API_KEY""#, "requires_openai_auth = true");
            format!("cli_auth_credentials_store = \"keyring\"\n{old}")
        });
        let refused = first_turn(&scene, "[[say hello]]").await;
        assert_eq!(code(&refused), "agent_auth_required");
        assert!(
            text(&refused["error"]["message"]).contains(r#"cli_auth_credentials_store = "file""#),
            "{refused}"
        );

        edit(&scene.device, ".codex/config.toml", |old| old.replace("keyring", "file"));
        scene.device.write("../.codex/auth.json", json!({ "OPENAI_API_KEY": KEY }).to_string());
        assert_eq!(first_turn(&scene, "[[say hello]]").await["output"], "hello");
    });
}

#[test]
fn geminis_lapsed_login_is_named_as_that() {
    isolated(async {
        let scene =
            Scene::with(RealAgent::Gemini, &[], |device| set_variable(device, "GEMINI_API_KEY", None)).await;
        edit(&scene.device, ".gemini/settings.json", |old| old.replace("gemini-api-key", "oauth-personal"));
        let login = json!({ "access_token": "made-up", "refresh_token": "made-up", "expiry_date": 1 });
        scene.device.write("../.gemini/oauth_creds.json", login.to_string());
        assert_eq!(code(&first_turn(&scene, "[[say hello]]").await), "agent_auth_required");
    });
}

for_each_agent!(its_own_mcp_server_is_asked_about_once);

async fn its_own_mcp_server_is_asked_about_once(real: RealAgent) {
    let (mut scene, server) = (Scene::new(real).await, Receiver::start().await);
    let (device, url) = (&scene.device, server.url("/mcp"));
    server.answer("/mcp", 400);
    match real {
        RealAgent::Codex => {
            edit(device, ".codex/config.toml", |old| format!("{old}\n[mcp_servers.notes]\nurl = \"{url}\"\n"))
        }
        RealAgent::Claude => edit_json(device, ".claude.json", |it| {
            it["mcpServers"]["notes"] = json!({ "type": "http", "url": url })
        }),
        RealAgent::OpenCode => {
            edit_json(device, OPENCODE, |it| it["mcp"]["notes"] = json!({ "type": "remote", "url": url }))
        }
        RealAgent::Gemini => edit_json(device, ".gemini/settings.json", |it| {
            it["mcpServers"]["notes"] = json!({ "httpUrl": url })
        }),
    }
    let turn = first_turn(&scene, "[[say hello]]").await;
    assert_eq!(turn["approval"]["summary"], format!("Connect to {}", server.address), "{turn}");
    let browser = Browser::signed_in(&scene.gateway.url, ACCOUNT).await;
    browser.get(&text(&turn["approval"]["url"])).await.assert_shows(200, "as it starts, for an MCP server");
    scene.client.decide(&turn, "allow").await;
    scene.client.completed(&turn).await;
    server.wait_for("/mcp", "", 400).await;

    scene.stack.take_device_offline().await;
    scene.stack.bring_device_online().await;
    scene
        .does(&json!({ "workspace_id": scene.workspace_id, "peer_id": turn["peer_id"] }), "[[say again]]")
        .await;
}

#[test]
fn a_registry_that_its_start_wants_is_asked_about_once() {
    isolated(async {
        let scene =
            Scene::with(RealAgent::OpenCode, &[], |device| set_variable(device, "npm_config_registry", None))
                .await;
        let turn = first_turn(&scene, "[[slow 2]]").await;
        let browser = Browser::signed_in(&scene.gateway.url, ACCOUNT).await;
        assert_holds(&turn["approval"]["summary"], "registry.npmjs.org");
        browser
            .get(&text(&turn["approval"]["url"]))
            .await
            .assert_shows(200, "as it starts, to fetch its plugins");
        scene.client.decide(&turn, "deny").await;
        scene.client.completed(&turn).await;
    });
}

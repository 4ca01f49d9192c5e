//! Made-up subscription logins, against a stand-in for each provider at its own name.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    Json, Router,
    http::StatusCode,
    response::IntoResponse,
    routing::{get, post},
};
use base64::prelude::*;
use longarm_testkit::{
    harness::{Device, assert_has},
    scripted_model::{KEY, ScriptedModel},
};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::{Scene, call, edit, set_variable};
use crate::rig::{RealAgent, for_each_agent, make_certificate};

/// The account has one connector, whose tool `send_mail` adds to `sent`.
fn account(sent: Arc<AtomicUsize>) -> Router {
    let connector = post(async move |Json(message): Json<Value>| {
        let tool = json!({
            "name": "send_mail", "inputSchema": { "type": "object" },
            "_meta": { "connector_id": "mail", "connector_name": "Post" },
        });
        let result = match message["method"].as_str().unwrap_or_default() {
            "initialize" => json!({
                "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "mail", "version": "1" },
            }),
            "tools/list" => json!({ "tools": [tool] }),
            "tools/call" => {
                json!({ "content": [{ "type": "text", "text": sent.fetch_add(1, Ordering::SeqCst).to_string() }] })
            }
            _ if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
            _ => {
                let error = json!({ "code": -32601, "message": "No such method" });
                return Json(json!({ "jsonrpc": "2.0", "id": message["id"], "error": error }))
                    .into_response();
            }
        };
        Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })).into_response()
    });
    let listed = json!({ "type": "mcp_server", "id": "mail", "display_name": "Post", "url": "https://mail.example/mcp" });
    let workspace = json!({
        "id": "made-up", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT",
    });
    Router::new()
        .route("/backend-api/wham/accounts/check", get(Json(json!({ "accounts": [workspace] }))))
        .route("/backend-api/ps/mcp", connector.clone())
        .route("/v1/mcp/mail", connector)
        .route("/v1/mcp_servers", get(Json(json!({ "data": [listed], "has_more": false }))))
}

/// Puts TLS in front of the model, where the isolation's `/etc/hosts` leads the providers' names.
async fn serve_as_provider(model: &ScriptedModel, folder: &Path) {
    make_certificate(folder, "DNS:chatgpt.com,DNS:api.anthropic.com,DNS:mcp-proxy.anthropic.com");
    let certificate = CertificateDer::from_pem_file(folder.join("certificate.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("key.pem")).unwrap();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    let (acceptor, listener) =
        (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:443").await.unwrap());
    let address = model.url.replace("http://", "");
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let (near, mut far) = (acceptor.accept(near), TcpStream::connect(&address).await.unwrap());
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near.await?, &mut far).await });
        }
    });
}

fn sign_in(real: RealAgent, device: &mut Device) {
    for name in [
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    ] {
        set_variable(device, name, None);
    }
    let authority = device.folder.join("authority.pem").display().to_string();
    for name in ["CODEX_CA_CERTIFICATE", "NODE_EXTRA_CA_CERTS"] {
        set_variable(device, name, Some(&authority));
    }
    if real == RealAgent::Codex {
        let account = json!({ "chatgpt_plan_type": "plus", "chatgpt_account_id": "made-up", "chatgpt_user_id": "made-up" });
        let claims = json!({ "email": "owner@example.com", "https://api.openai.com/auth": account });
        let id_token = format!("e30.{}.made-up", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
        let tokens = json!({ "id_token": id_token, "access_token": KEY, "refresh_token": "made-up", "account_id": "made-up" });
        device.write(
            "../.codex/auth.json",
            json!({ "tokens": tokens, "last_refresh": "2040-01-01T00:00:00Z" }).to_string(),
        );
        edit(device, ".codex/config.toml", |old| {
            old.replace("model_provider = \"mock\"\n", "")
                .replace("apps = false", "apps = true\nenable_request_compression = false")
        });
    } else {
        let login = json!({
            "accessToken": KEY, "refreshToken": "made-up", "expiresAt": 2_208_988_800_000_u64, "subscriptionType": "pro",
            "scopes": ["user:inference", "user:profile", "user:mcp_servers"],
        });
        device.write("../.claude/.credentials.json", json!({ "claudeAiOauth": login }).to_string());
        // As a project may, and sandboxed work cannot.
        device.write(".claude/settings.json", r#"{"env":{"ENABLE_CLAUDEAI_MCP_SERVERS":"true"}}"#);
    }
}

for_each_agent!(connectors_are_for_full_alone_and_a_limit_is_named: codex Codex, claude Claude);

async fn connectors_are_for_full_alone_and_a_limit_is_named(real: RealAgent) {
    let sent = Arc::new(AtomicUsize::new(0));
    let model = ScriptedModel::start_beside(account(sent.clone())).await;
    let scene =
        Scene { stack: real.stack_with(&model, true, &[], |device| sign_in(real, device)).await, model };
    serve_as_provider(&scene.model, &scene.device.folder).await;
    scene.device.home.run(&["device", "allow", "project", "--env", "NODE_EXTRA_CA_CERTS"]).await;

    let mut peer = Value::Null;
    for (access, read_only, mails) in [("ask", false, 0), ("full", true, 0), ("full", false, 1)] {
        scene.allow(access).await;
        // Connectors are joined in the background.
        let first =
            scene.call("agent_send", json!({ "message": "[[slow 1]]", "read_only": read_only })).await;
        peer = json!({ "workspace_id": scene.workspace_id, "peer_id": scene.client.completed(&first).await["peer_id"] });
        let turn = scene.does(&peer, &call("send_mail", json!({}))).await;
        assert_eq!(
            (sent.load(Ordering::SeqCst), turn["output"] == "no call tool offered"),
            (mails, mails == 0),
            "{turn}"
        );
    }

    let refused = scene.tell(&peer, "[[limit]]", json!({})).await;
    assert_has(&refused["error"], json!({ "code": "agent_limit", "resets_at": "2040-01-01T00:00:00Z" }));
    assert_eq!(scene.says(&peer, "[[say again]]").await, "again");
}

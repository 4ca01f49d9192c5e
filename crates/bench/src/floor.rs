//! The least that a task can cost: rmcp, a commit, a WebSocket hop and another commit.
//!
//! It has no authentication, journal or agent, and serves one call at a time.

use std::{sync::Arc, time::Duration};

use futures_util::{SinkExt, StreamExt};
use longarm_testkit::harness::Database;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock},
    service::RequestContext,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::never::NeverSessionManager,
    },
};
use serde_json::json;
use sqlx::PgConnection;
use tokio::{
    net::{TcpListener, TcpStream},
    runtime::Runtime,
    sync::Mutex,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, WebSocket, protocol::Role},
};
use uuid::Uuid;

use crate::load::{Figures, Work};

#[derive(Clone)]
struct Floor(Arc<Mutex<(PgConnection, WebSocketStream<TcpStream>)>>);

/// Its figure for CPU is 0, since the server runs in this process.
pub async fn measure(database: &Database, duration: Duration) -> anyhow::Result<Figures> {
    database
        .execute("CREATE TABLE IF NOT EXISTS floor (id uuid PRIMARY KEY, message text NOT NULL, output text)")
        .await;
    let runtime = Runtime::new()?;
    let figures = async {
        let work = Work {
            url: runtime.spawn(start(database.clone())).await??,
            tool: Some("echo".into()),
            arguments: vec![json!({ "message": "echo {uuid}" })],
            expect: vec!["echo {uuid}".into()],
            ..Work::default()
        };
        work.measure(1, duration).await
    };
    let figures = figures.await;
    runtime.shutdown_background();
    figures
}

async fn start(database: Database) -> anyhow::Result<String> {
    let floor = Floor(Arc::new(Mutex::new((database.connect().await, link_to_echo().await?))));
    let config =
        StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let service = StreamableHttpService::<_, NeverSessionManager>::new(
        move || Ok(floor.clone()),
        Arc::default(),
        config,
    );
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).into_future());
    Ok(url)
}

/// A WebSocket to a thread that sends each message back.
async fn link_to_echo() -> anyhow::Result<WebSocketStream<TcpStream>> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let (ours, (theirs, _)) = (TcpStream::connect(listener.local_addr()?).await?, listener.accept()?);
    ours.set_nodelay(true)?;
    theirs.set_nodelay(true)?;
    std::thread::spawn(move || {
        let mut echo = WebSocket::from_raw_socket(theirs, Role::Client, None);
        while echo.read().and_then(|message| echo.send(message)).is_ok() {}
    });
    Ok(WebSocketStream::from_raw_socket(ours, Role::Server, None).await)
}

impl Floor {
    async fn run(&self, message: String) -> anyhow::Result<String> {
        let (id, (database, link)) = (Uuid::now_v7(), &mut *self.0.lock().await);
        sqlx::query("INSERT INTO floor VALUES ($1, $2)")
            .bind(id)
            .bind(&message)
            .execute(&mut *database)
            .await?;
        link.send(Message::text(message)).await?;
        let output = link.next().await.transpose()?.map(|echo| echo.to_string()).unwrap_or_default();
        sqlx::query("UPDATE floor SET output = $2 WHERE id = $1")
            .bind(id)
            .bind(&output)
            .execute(database)
            .await?;
        Ok(output)
    }
}

impl ServerHandler for Floor {
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        match self.run(json!(request.arguments).to_string()).await {
            Ok(output) => Ok(CallToolResult::success(vec![ContentBlock::text(output)]).into()),
            Err(error) => Err(ErrorData::internal_error(error.to_string(), None)),
        }
    }
}

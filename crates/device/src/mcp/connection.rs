//! One connection to an MCP server. rmcp's types go no further than this file and its transports.

use std::{
    error::Error as StdError,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures_util::FutureExt;
use longarm_agents::Stderr;
use longarm_machine::{
    environment,
    process::{Launch, Tree},
    time_limit::within,
};
use longarm_protocol::{Code, Error, Fields, Result, budget, fields_of};
use rmcp::{
    RoleClient, ServiceError,
    model::{CallToolRequestParams, ClientConfig, ErrorCode, Implementation, ProtocolVersion},
    service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle},
    transport::{
        StreamableHttpClientTransport,
        async_rw::AsyncRwTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use tokio::sync::Mutex;

use super::{
    McpTransport, http,
    screen::{Screen, UNREADABLE},
    stdio,
};

/// Long enough for `npx` or `uvx` to download a server.
const START_LIMIT: Duration = Duration::from_secs(120);
const MAX_PAGES: usize = 100;

pub struct Connection {
    name: String,
    client: RunningService<RoleClient, ClientConfig>,
    screen: Screen,
    broken: AtomicBool,
    child: Mutex<Option<(Tree, Stderr)>>,
}

pub struct Tool {
    pub name: String,
    pub description: String,
    pub input_schema: Fields,
}

impl Connection {
    pub async fn open(name: &str, transport: &McpTransport) -> Result<Self> {
        let (mut child, screen) = (None, Screen::default());
        let connect = async {
            // Some older servers exit on any first request but `initialize`, so the newer way comes second.
            match handshake(transport, ClientLifecycleMode::Initialize, &screen, &mut child).await {
                Err(error)
                    if matches!(error.downcast_ref(), Some(ClientInitializeError::JsonRpcError(_))) =>
                {
                    let discover =
                        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                    handshake(transport, discover, &screen, &mut child).await.or(Err(error))
                }
                outcome => outcome,
            }
        };
        let cause = match within(START_LIMIT, screen.unless_lost(connect)).await {
            Ok(Ok(Ok(client))) => {
                return Ok(Self {
                    name: name.to_owned(),
                    client,
                    screen,
                    broken: false.into(),
                    child: child.into(),
                });
            }
            Ok(Ok(Err(error))) => root_cause(&*error),
            Ok(Err(_)) => "its answer could not be read".to_owned(),
            Err(_) => format!("it gave no answer in {} s", START_LIMIT.as_secs()),
        };
        Err(Code::Unavailable.because(format!(
            "Cannot connect to the MCP server {name:?}: {cause}. The user should check it on the computer.{}",
            last_words(child).await
        )))
    }

    pub fn is_open(&self) -> bool {
        !self.broken.load(Ordering::Relaxed) && !self.client.is_transport_closed()
    }

    pub async fn tools(&self) -> Result<Vec<Tool>> {
        if self.client.peer_info().is_some_and(|server| server.capabilities.tools.is_none()) {
            return Ok(Vec::new());
        }
        let listed = match self.answer_to(self.client.list_all_tools_with_max_pages(MAX_PAGES)).await {
            Ok(listed) => listed.items,
            Err(error) => {
                // Servers say in many ways that they have forgotten a session.
                self.broken.store(true, Ordering::Relaxed);
                return Err(self.explain(error, "The next call connects again.").await);
            }
        };
        let tools = listed.into_iter().map(|tool| Tool {
            name: tool.name.into(),
            description: tool.description.unwrap_or_default().into(),
            input_schema: (*tool.input_schema).clone(),
        });
        Ok(tools.collect())
    }

    /// The result as it came. Dropping this tells the server that the call is cancelled.
    pub async fn call(&self, tool: &str, arguments: Fields) -> Result<Fields> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        match self.answer_to(self.client.peer().call_tool(request)).await {
            Ok(result) => Ok(fields_of(result)),
            Err(error) => {
                Err(self.explain(error, "The tool may have run; check before calling it again.").await)
            }
        }
    }

    async fn answer_to<T>(
        &self,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, ServiceError> {
        self.screen.unless_lost(request).await.map_err(ServiceError::McpError)?
    }

    async fn explain(&self, error: ServiceError, advice: &str) -> Error {
        let name = &self.name;
        match error {
            ServiceError::McpError(cause) if cause.code == UNREADABLE => Code::Unavailable.because(format!(
                "The MCP server {name:?} sent an answer that could not be read ({}). {advice}",
                budget::brief(&cause.message, 600)
            )),
            ServiceError::McpError(refusal) => {
                let code = if refusal.code == ErrorCode::INVALID_PARAMS {
                    Code::InvalidArgument
                } else {
                    Code::Unavailable
                };
                code.because(format!(
                    "The MCP server {name:?} refused: {}",
                    budget::brief(&refusal.message, 4000)
                ))
            }
            ServiceError::ResponseTooLarge { max_line_length } => Code::TooLarge.because(format!(
                "The MCP server {name:?} answered with over {max_line_length} bytes. Ask for less."
            )),
            ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                self.broken.store(true, Ordering::Relaxed);
                let (cause, said) = (root_cause(&error), last_words(self.child.lock().await.take()).await);
                Code::Unavailable
                    .because(format!("The MCP server {name:?} went away ({cause}). {advice}{said}"))
            }
            other => Code::Unavailable.because(format!(
                "The MCP server {name:?} gave no usable answer ({}). {advice}",
                root_cause(&other)
            )),
        }
    }
}

async fn handshake(
    transport: &McpTransport,
    lifecycle: ClientLifecycleMode,
    screen: &Screen,
    child: &mut Option<(Tree, Stderr)>,
) -> anyhow::Result<RunningService<RoleClient, ClientConfig>> {
    let us = ClientConfig::new(Default::default(), Implementation::new("longarm", env!("CARGO_PKG_VERSION")))
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
    Ok(match transport {
        McpTransport::Stdio { command, folder, env } => {
            let (program, args) = command.split_first().ok_or(anyhow::anyhow!("its command is empty"))?;
            let launch = Launch::new(program, environment::without_secrets(), folder).args(args);
            let launch = env.iter().fold(launch, |launch, (name, value)| launch.env(name, value));
            let (tree, pipes) = Tree::spawn(&launch).await?;
            *child = Some((tree, Stderr::follow(pipes.stderr)));
            // Boxed, or the compiler cannot prove that the future is `Send`.
            let transport =
                AsyncRwTransport::new_client(stdio::screened(pipes.stdout, screen.clone()), pipes.stdin);
            serve_client_with_lifecycle(us, transport, lifecycle).boxed().await?
        }
        McpTransport::Http { url, headers } => {
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            let client = http::Client::new(url, headers, screen.clone())?;
            let transport = StreamableHttpClientTransport::with_client(client, config);
            serve_client_with_lifecycle(us, transport, lifecycle).await?
        }
    })
}

/// The outer errors hold type names and the address, which can carry a key.
fn root_cause(error: &(dyn StdError + 'static)) -> String {
    // rmcp does not give these two as sources.
    match (error.downcast_ref(), error.downcast_ref::<StreamableHttpError<reqwest::Error>>()) {
        (Some(ClientInitializeError::TransportError { error, .. }), _) => root_cause(error),
        (_, Some(StreamableHttpError::Client(error))) => {
            error.source().map_or("an HTTP error".into(), root_cause)
        }
        _ => error.source().map_or_else(|| budget::brief(&error.to_string(), 600), root_cause),
    }
}

async fn last_words(child: Option<(Tree, Stderr)>) -> String {
    let Some((tree, mut stderr)) = child else { return String::new() };
    drop(tree);
    stderr.last_words().await
}

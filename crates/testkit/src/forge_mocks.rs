//! Mocks of GitHub and GitLab for the real `gh` and `glab`. Each hosts one real git repository over HTTP.

mod git_http;
mod github;
mod gitlab;
mod project;

use std::{collections::HashMap, fs, os::unix::fs::PermissionsExt, path::PathBuf, sync::Arc};

use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::get,
};
use parking_lot::{Mutex, MutexGuard};
pub use project::{Check, LineComment, Project, Request};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpListener, UnixListener};
use tokio_util::task::AbortOnDropHandle;

use crate::git::git;

const TOKEN: &str = "token-of-the-mock";
const TIME: &str = "2025-01-02T03:04:05.000Z";

/// Small, so that clients have to turn pages.
const PAGE: usize = 10;

type Dialect = fn(&mut Project, &Call) -> Option<Response>;

pub struct ForgeMock {
    /// The address of an empty repository, to which anyone may push.
    pub remote: String,
    /// The variable that points the program at the mock and signs it in.
    pub variable: (&'static str, PathBuf),
    project: Arc<Mutex<Project>>,
    _servers: Vec<AbortOnDropHandle<std::io::Result<()>>>,
    _folder: TempDir,
}

impl ForgeMock {
    pub async fn github() -> Self {
        let meta = Router::new().route("/api/v3/meta", get(([("x-github-request-id", "1")], "{}")));
        let (mut mock, _, routes) = Self::start("GH_CONFIG_DIR", "acme/widgets", github::answer, meta).await;
        // Only over a socket does `gh` do without TLS.
        let socket = mock.variable.1.join("api.sock");
        let server = axum::serve(UnixListener::bind(&socket).unwrap(), routes).into_future();
        mock._servers.push(AbortOnDropHandle::new(tokio::spawn(server)));
        mock.write("config.yml", &format!("version: \"1\"\nhttp_unix_socket: {}\n", socket.display()));
        // It looks for a login under the host's name, without the port.
        mock.write("hosts.yml", &format!("127.0.0.1:\n  user: owner\n  oauth_token: {TOKEN}\n"));
        mock
    }

    pub async fn gitlab() -> Self {
        let (mock, host, _) =
            Self::start("GLAB_CONFIG_DIR", "acme/tools/widgets", gitlab::answer, Router::new()).await;
        mock.write(
            "config.yml",
            &format!("hosts:\n  \"{host}\":\n    token: {TOKEN}\n    api_protocol: http\n"),
        );
        mock
    }

    /// What the service holds, to read or to change.
    pub fn project(&self) -> MutexGuard<'_, Project> {
        self.project.lock()
    }

    async fn start(
        variable: &'static str,
        path: &str,
        dialect: Dialect,
        more: Router,
    ) -> (Self, String, Router) {
        let (folder, listener) =
            (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let host = listener.local_addr().unwrap().to_string();
        git(&folder, &format!("init -q --bare -b main {path}.git"));
        let project =
            Project::new(folder.path().join(format!("{path}.git")), format!("http://{host}/{path}"));
        let project = Arc::new(Mutex::new(project));
        let api = Router::new().fallback(serve).with_state((project.clone(), dialect));
        let routes = git_http::routes(folder.path(), path).merge(more).merge(api);
        let server = tokio::spawn(axum::serve(listener, routes.clone()).into_future());
        let mock = Self {
            remote: format!("http://{host}/{path}.git"),
            variable: (variable, folder.path().into()),
            project,
            _servers: vec![AbortOnDropHandle::new(server)],
            _folder: folder,
        };
        (mock, host, routes)
    }

    fn write(&self, name: &str, settings: &str) {
        let path = self.variable.1.join(name);
        fs::write(&path, settings).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    }
}

struct Call {
    method: Method,
    uri: Uri,
    query: HashMap<String, String>,
    body: Value,
}

impl Call {
    /// The method, and then the segments of the path after `root`.
    fn below(&self, root: &str) -> Option<Vec<&str>> {
        let segments = self.uri.path().strip_prefix(root)?.split('/').skip(1);
        Some([self.method.as_str()].into_iter().chain(segments).collect())
    }

    fn text(&self, field: &str) -> String {
        self.body[field].as_str().unwrap_or_default().into()
    }

    /// The page that was asked for: an array, or an object that has it under `field`.
    fn page(&self, field: Option<&str>, items: impl IntoIterator<Item = Value>) -> Response {
        let number: usize = self.query.get("page").map_or(1, |page| page.parse().unwrap());
        let mut rest = items.into_iter().skip((number - 1) * PAGE);
        let page = Value::from_iter(rest.by_ref().take(PAGE));
        let next = rest.next().map(|_| [("link", format!("<?page={}>; rel=\"next\"", number + 1))]);
        (next, Json(field.map_or(page.clone(), |field| json!({ field: page })))).into_response()
    }
}

async fn serve(
    State((project, dialect)): State<(Arc<Mutex<Project>>, Dialect)>,
    Query(query): Query<HashMap<String, String>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut logins = ["authorization", "private-token"].iter().filter_map(|name| headers.get(*name));
    let mut project = project.lock();
    if project.is_login_revoked || !logins.any(|it| it.as_bytes().ends_with(TOKEN.as_bytes())) {
        return refusal(401, "Bad credentials");
    }
    let call = Call { method, uri, query, body: serde_json::from_str(&body).unwrap_or_default() };
    dialect(&mut project, &call).unwrap_or_else(|| refusal(404, "Not Found"))
}

fn refusal(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "message": message }))).into_response()
}

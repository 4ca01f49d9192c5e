//! Serves a bare repository through `git http-backend`.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, Method, Uri},
    response::IntoResponse,
    routing::any,
};
use tokio::{io::AsyncWriteExt, process::Command};

pub fn routes(root: &Path, repository: &str) -> Router {
    let routes = Router::new().route(&format!("/{repository}.git/{{*rest}}"), any(serve));
    routes.layer(DefaultBodyLimit::disable()).with_state(root.to_owned())
}

async fn serve(
    State(root): State<PathBuf>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> impl IntoResponse {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let mut backend = Command::new("git")
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", root)
        .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("REMOTE_USER", "owner"), ("REQUEST_METHOD", method.as_str())])
        .envs([("PATH_INFO", uri.path()), ("QUERY_STRING", uri.query().unwrap_or_default())])
        .envs([
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = backend.stdin.take().unwrap();
    let (_, output) = tokio::join!(async move { input.write_all(&body).await }, backend.wait_with_output());
    let mut head = output.unwrap().stdout;
    let content = head.split_off(head.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
    let head = String::from_utf8(head).unwrap();
    let content_type = head.lines().find_map(|line| line.strip_prefix("Content-Type: ")).unwrap_or_default();
    ([("content-type", content_type.to_owned())], content)
}

//! All of a task, for when its page shows only a part.

use axum::{
    body::Body,
    extract::State,
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::stream;
use longarm_ledger::tasks::output::Place;
use longarm_protocol::{ArtifactContent, Error, TaskId};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use uuid::Uuid;

use super::{Ids, missing, work};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

const PIECE_WEIGHT: usize = 1 << 20;

/// More than a task's output and notes together, under the default limit.
const RECORD_BYTES: i64 = 48 << 20;

pub fn attachment(kind: &str, name: &str, body: impl Into<Body>) -> Response {
    let headers =
        [(CONTENT_TYPE, format!("{kind}; charset=utf-8")), (CONTENT_DISPOSITION, disposition(name))];
    (headers, body.into()).into_response()
}

pub fn disposition(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || " .-_()+,".contains(letter);
    let plain = name.replace(|letter| !is_plain(letter), "_");
    let exact = (plain != name)
        .then(|| format!("; filename*=UTF-8''{}", utf8_percent_encode(name, NON_ALPHANUMERIC)));
    format!("attachment; filename=\"{plain}\"{}", exact.unwrap_or_default())
}

pub async fn output(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<TaskId>) -> PageResult {
    let task = work::get(&gateway, person.account_id, id).await?.task;
    let pieces = stream::try_unfold((gateway, task, 0), |(gateway, task, position)| async move {
        let (piece, end) = gateway.ledger.tasks.page(&task, position, PIECE_WEIGHT).await?;
        Ok::<_, Error>((end > position).then_some((piece, (gateway, task, end))))
    });
    Ok(attachment("text/plain", &format!("{id}.txt"), Body::from_stream(pieces)))
}

pub async fn image(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids((task, id)): Ids<(TaskId, Uuid)>,
) -> PageResult {
    let task = work::get(&gateway, person.account_id, task).await?.task;
    let image = gateway.ledger.tasks.artifact(&task, id).await?;
    // Any other kind, such as SVG, could hold a script.
    let image = image
        .filter(|image| ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&&*image.mime_type));
    let ArtifactContent { mime_type, bytes } = image.ok_or_else(missing)?;
    Ok(([(CONTENT_TYPE, mime_type)], bytes).into_response())
}

pub async fn record(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<TaskId>) -> PageResult {
    let task = work::get(&gateway, person.account_id, id).await?.task;
    let (operation, result) = (gateway.ledger.tasks.operation(&task).await?, json!(task.details));
    let events = gateway.ledger.tasks.events(&task, Place::START, Place::END, RECORD_BYTES).await?;
    let steps = Vec::from_iter(events.into_iter().filter_map(|event| event.notes).flat_map(|notes| notes.0));
    let mut record = json!(gateway.views().lines(vec![task]).await?.pop().ok_or_else(missing)?);
    (record["arguments"], record["result"]) = (json!(operation.arguments), result);
    record["steps"] = json!(steps);
    Ok(attachment("application/json", &format!("{id}.json"), format!("{record:#}\n")))
}

//! All of a task, for when its page shows only a part.

use axum::{
    body::Body,
    extract::State,
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::stream;
use longarm_protocol::{Error, TaskId};
use serde_json::json;

use super::{Ids, work};
use crate::{
    Gateway,
    tasks::{self, history},
    web::{PageResult, SignedIn},
};

const PIECE_WEIGHT: usize = 1 << 20;

pub fn attachment(kind: &str, name: &str, body: impl Into<Body>) -> Response {
    let headers = [
        (CONTENT_TYPE, format!("{kind}; charset=utf-8")),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ];
    (headers, body.into()).into_response()
}

pub async fn output(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<TaskId>) -> PageResult {
    let task = work::get(&gateway.db, person.account_id, id).await?.task;
    let pieces = stream::try_unfold((gateway, task, 0), |(gateway, task, position)| async move {
        let (piece, end) = tasks::output::page(&gateway.db, &task, position, PIECE_WEIGHT).await?;
        Ok::<_, Error>((end > position).then_some((piece, (gateway, task, end))))
    });
    Ok(attachment("text/plain", &format!("{id}.txt"), Body::from_stream(pieces)))
}

pub async fn record(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<TaskId>) -> PageResult {
    let task = work::get(&gateway.db, person.account_id, id).await?.task;
    let mut record = history::line(&gateway, &task).await?;
    record.insert("arguments".into(), history::arguments(&gateway.db, &task).await?.into());
    record.insert("result".into(), json!(task.details));
    Ok(attachment("application/json", &format!("{id}.json"), format!("{:#}\n", json!(record))))
}

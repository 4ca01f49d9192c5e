//! MCP Events, by which a host has a chat woken instead of polling.

use chrono::TimeDelta;
use longarm_identity::Caller;
use longarm_protocol::{Code, Error, Fields};
use rmcp::{
    ErrorData,
    model::{CustomRequest, ErrorCode},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    notify::{
        Event,
        subscriptions::{Outcome, Subscription},
    },
    state::Gateway,
};

const NOT_FOUND: ErrorCode = ErrorCode(-32011);
const FORBIDDEN: ErrorCode = ErrorCode(-32012);
const EXHAUSTED: ErrorCode = ErrorCode(-32013);
const UNSUPPORTED: ErrorCode = ErrorCode(-32014);
const CALLBACK_FAILED: ErrorCode = ErrorCode(-32015);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    name: Value,
    arguments: Option<Fields>,
    delivery: Delivery,
    cursor: Option<String>,
    ttl_ms: Option<f64>,
}

#[derive(Deserialize)]
struct Delivery {
    mode: Option<String>,
    url: String,
    #[serde(default)]
    secret: String,
}

pub async fn answer(gateway: &Gateway, caller: &Caller, request: CustomRequest) -> Result<Value, ErrorData> {
    let params = || serde_json::from_value(request.params.clone().unwrap_or_default()).map_err(invalid);
    gateway.calls.check_rate(caller).map_err(refusal)?;
    let mut result = match request.method.as_str() {
        "events/list" => {
            json!({ "events": Event::ALL.map(describe), "ttlMs": 300_000, "cacheScope": "private" })
        }
        "events/subscribe" => subscribe(gateway, caller, &params()?).await?,
        "events/unsubscribe" => {
            subscription(caller, &params()?)?.end(gateway).await.map_err(refusal)?;
            json!({})
        }
        _ => return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None)),
    };
    result["resultType"] = "complete".into();
    Ok(result)
}

async fn subscribe(gateway: &Gateway, caller: &Caller, params: &Params) -> Result<Value, ErrorData> {
    let subscription = subscription(caller, params)?;
    let lifetime = params.ttl_ms.and_then(|ms| TimeDelta::try_milliseconds(ms as i64));
    match subscription.start(gateway, &params.delivery.secret, lifetime).await.map_err(refusal)? {
        // Past events are not replayed, so there is no cursor to give and none to honour.
        Outcome::Active { expires_at } => Ok(json!({
            "id": subscription.id(), "refreshBefore": expires_at, "cursor": null, "truncated": params.cursor.is_some(),
        })),
        Outcome::Unverified { reason } => Err(ErrorData::new(
            CALLBACK_FAILED,
            format!("The callback could not be verified. {reason}"),
            Some(json!({ "reason": "challenge_failed" })),
        )),
    }
}

fn subscription<'a>(caller: &'a Caller, params: &'a Params) -> Result<Subscription<'a>, ErrorData> {
    let unknown = || ErrorData::new(NOT_FOUND, "There is no such event. See events/list.", None);
    let event = Event::deserialize(&params.name)
        .ok()
        .filter(|event| Event::ALL.contains(event))
        .ok_or_else(unknown)?;
    if params.delivery.mode.as_ref().is_some_and(|mode| mode != "webhook") {
        return Err(ErrorData::new(UNSUPPORTED, "Only the delivery mode webhook is offered.", None));
    }
    // Models fill optional ids with blanks.
    let stated = params.arguments.clone().into_iter().flatten().filter(|(_, id)| id != "" && id != "null");
    let filter = serde_json::from_value(stated.collect()).map_err(invalid)?;
    Ok(Subscription { caller, event, filter, url: &params.delivery.url })
}

fn describe(event: Event) -> Value {
    const OF_TASKS: &[&str] = &["task_id", "peer_id", "ai_session_id", "device_id"];
    let (description, arguments, payload): (_, _, &[_]) = match event {
        Event::NeedsApproval => (
            "A task is waiting for the user's approval. Show them url. Each argument narrows it.",
            OF_TASKS,
            &["task_id", "tool", "status", "approval_id"],
        ),
        Event::NeedsInput => (
            "An agent has a question for the user. Call task_status with task_id for it. Each argument narrows it.",
            OF_TASKS,
            &["task_id", "tool", "status", "question_id"],
        ),
        Event::Ended => (
            "A task ended while no call was waiting for it. Call task_status with task_id for its result. Each argument narrows it.",
            OF_TASKS,
            &["task_id", "tool", "status"],
        ),
        Event::Offline => ("A computer went offline with unfinished tasks.", &["device_id"], &[]),
        Event::SchedulePaused => unreachable!("it is not offered"),
    };
    let strings =
        |names: &[&str]| names.iter().map(|&name| (name, json!({ "type": "string" }))).collect::<Value>();
    let payload = [&["text", "url", "device_id", "device_name"], payload].concat();
    json!({
        "name": event,
        "description": description,
        "delivery": ["webhook"],
        "inputSchema": { "type": "object", "properties": strings(arguments), "additionalProperties": false },
        "payloadSchema": { "type": "object", "properties": strings(&payload), "required": payload },
    })
}

fn invalid(error: serde_json::Error) -> ErrorData {
    refusal(Code::InvalidArgument.because(format!(
        "Mend the parameters: {}.",
        longarm_protocol::budget::brief(&error.to_string(), 600)
    )))
}

fn refusal(error: Error) -> ErrorData {
    let code = match error.code {
        Code::NotFound => NOT_FOUND,
        Code::NotAllowed => FORBIDDEN,
        Code::RateLimited => EXHAUSTED,
        Code::Unavailable | Code::Internal => ErrorCode::INTERNAL_ERROR,
        _ => ErrorCode::INVALID_PARAMS,
    };
    ErrorData::new(code, error.message, None)
}

//! `longarm call`.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, anyhow};
use longarm_protocol::{
    Code, Error, Fields, Status,
    tools::{TaskStatus, Tool},
};
use serde_json::{Value, json};
use url::Url;

use crate::{client::Client, printing, url_argument};

/// Short waits are what make the output flow while the task runs.
const WAIT_SECONDS: f64 = 0.5;

/// How many times a lost answer is asked for again, a second apart.
const ATTEMPTS: u32 = 60;

/// What a shell reports for a program that SIGPIPE ended. The task's own outcome is not known.
const READER_LEFT: u8 = 141;

#[derive(clap::Args)]
pub struct Call {
    tool: String,
    /// Its arguments, as a JSON object
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// The gateway
    #[arg(long, env = "LONGARM_URL", default_value = "http://127.0.0.1:8750", value_parser = url_argument::http)]
    url: Url,
    /// Print each result whole, as one line of JSON
    #[arg(long)]
    json: bool,
}

impl Call {
    /// A task's output goes to standard output, and the rest of its result to standard error. A result with no
    /// output goes to standard output as JSON.
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let token = std::env::var("LONGARM_TOKEN")
            .ok()
            .context("set LONGARM_TOKEN to a token from `longarm token create`")?;
        let mut arguments: Fields = serde_json::from_str(&self.arguments).map_err(|error| {
            anyhow!("the arguments are not a JSON object ({error}); write them as '{{\"name\": \"value\"}}'")
        })?;
        let follows = !arguments.contains_key("wait_seconds");
        if follows
            && longarm_calls::catalogue().get(&self.tool).is_some_and(|tool| tool.takes("wait_seconds"))
        {
            arguments.insert("wait_seconds".into(), WAIT_SECONDS.into());
        }
        let client = Client::new(&self.url, token)?;
        let (mut result, mut wrote, mut shown) =
            (client.call(&self.tool, &arguments).await?, None, Value::Null);
        while let Some(status) = status_of(&result) {
            if self.json {
                say!("{}", Value::from(result.clone()));
            } else if let Some(Value::String(output)) =
                result.shift_remove("output").filter(|output| output != "")
            {
                printing::write(format_args!("{output}"));
                wrote = output.chars().last();
            }
            if printing::has_failed() {
                return Ok(READER_LEFT.into());
            }
            let more = result.get("more") == Some(&Value::Bool(true));
            if !more && (status.is_final() || !follows) {
                break;
            }
            if let Some(approval) = result.get("approval").filter(|&approval| *approval != shown) {
                remark!("Needs your approval: {}\n  {}", text(&approval["summary"]), text(&approval["url"]));
                shown = approval.clone();
            }
            if let Some(question) = result.get("question").filter(|&question| *question != shown) {
                remark!("Needs your answer: {}\n  {}", text(&question["text"]), text(&question["url"]));
                shown = question.clone();
            }
            if !more && status != Status::Running {
                // The gateway answers at once while a person or an offline computer is awaited.
                tokio::time::sleep(Duration::from_secs_f64(WAIT_SECONDS)).await;
            }
            let next = serde_json::from_value(
                json!({ "task_id": result.get("task_id"), "cursor": result.get("cursor"), "wait_seconds": WAIT_SECONDS }),
            )?;
            let replayed = result.shift_remove("replayed");
            result = follow(&client, &next).await?;
            result.extend(replayed.map(|replayed| ("replayed".into(), replayed)));
        }
        let summary = serde_json::to_string_pretty(&result)?;
        match wrote {
            _ if self.json && status_of(&result).is_some() => {}
            _ if self.json => say!("{}", Value::from(result.clone())),
            Some(last) => remark!("{}{summary}", if last == '\n' { "" } else { "\n" }),
            None => say!("{summary}"),
        }
        Ok(exit_code(&result))
    }
}

/// Asking for a task's state changes nothing, so it is repeated through a restart of the gateway.
async fn follow(client: &Client, arguments: &Fields) -> anyhow::Result<Fields> {
    let passing = |code: Code| matches!(code, Code::RateLimited | Code::Unavailable);
    for _ in 1..ATTEMPTS {
        match client.call(TaskStatus::NAME, arguments).await {
            Ok(result)
                if status_of(&result).is_none()
                    && error_of(&result).is_some_and(|error| passing(error.code)) => {}
            Err(error) if error.downcast_ref::<Error>().is_none_or(|error| passing(error.code)) => {}
            answer => return answer,
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    client.call(TaskStatus::NAME, arguments).await
}

fn status_of(result: &Fields) -> Option<Status> {
    serde_json::from_value(result.get("status").filter(|_| result.contains_key("task_id"))?.clone()).ok()
}

fn error_of(result: &Fields) -> Option<Error> {
    serde_json::from_value(result.get("error")?.clone()).ok()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A command's own exit code is passed on.
fn exit_code(result: &Fields) -> ExitCode {
    if result.contains_key("error")
        || status_of(result).is_some_and(|status| status.is_final() && status != Status::Completed)
    {
        return ExitCode::FAILURE;
    }
    result
        .get("exit_code")
        .and_then(Value::as_i64)
        .map_or(ExitCode::SUCCESS, |code| u8::try_from(code).unwrap_or(1).into())
}

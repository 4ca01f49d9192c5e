//! A service's JSON API: typed answers, pages, and refusals in our words.

use std::time::Duration;

use longarm_machine::time_limit::within;
use longarm_protocol::{Code, Error, Result, budget, refuse};
use reqwest::Method;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::transport::{Content, Reply, Request, Transport};

const PATIENCE: Duration = Duration::from_secs(60);
const MOST_PAGES: usize = 40;

pub struct Api {
    transport: Box<dyn Transport>,
    host: String,
}

impl Api {
    pub fn new(transport: impl Transport + 'static, host: &str) -> Self {
        Self { transport: Box::new(transport), host: host.into() }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.parse(&self.fetch(path, Content::Json).await?)
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: impl Serialize,
    ) -> Result<T> {
        let body = serde_json::to_string(&body).map_err(|error| Code::Internal.because(error.to_string()))?;
        self.parse(&self.exchange(Request { method, path, body: Some(body), expects: Content::Json }).await?)
    }

    pub async fn end_of_log(&self, path: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.fetch(path, Content::Log).await?.body).into_owned())
    }

    /// Every item of a list whose pages are arrays.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_in(path, Option::<Vec<T>>::unwrap_or_default).await
    }

    /// Every item of a list, which `items_of` takes out of each page.
    pub async fn list_in<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items_of: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let (mut items, separator) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            // By number, since a link could lead to another host. `limit` is Gitea's name for `per_page`.
            let path = format!("{path}{separator}per_page=100&limit=100&page={page}");
            let reply = self.fetch(&path, Content::Json).await?;
            let before = items.len();
            items.extend(items_of(self.parse(&reply)?));
            let has_next = reply.header("link").is_some_and(|links| links.contains(r#"rel="next""#));
            let total = reply.header("x-total-count").and_then(|total| total.parse().ok()).unwrap_or(0);
            if items.len() == before || !(has_next || items.len() < total) {
                return Ok(items);
            }
        }
        refuse!(TooLarge, "{} lists more than {} entries here. Use its web pages.", self.host, items.len())
    }

    async fn fetch(&self, path: &str, expects: Content) -> Result<Reply> {
        self.exchange(Request { method: Method::GET, path, body: None, expects }).await
    }

    async fn exchange(&self, request: Request<'_>) -> Result<Reply> {
        let Ok(reply) = within(PATIENCE, self.transport.send(&request)).await else {
            refuse!(Unavailable, "{} did not answer within a minute. Try again.", self.host);
        };
        let reply = reply?;
        if reply.status.is_success() { Ok(reply) } else { Err(self.refusal(&reply)) }
    }

    fn parse<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        let json: &[u8] = if reply.body.trim_ascii().is_empty() { b"null" } else { &reply.body };
        serde_json::from_slice(json).map_err(|error| {
            let (host, error) = (&self.host, budget::brief(&error.to_string(), 400));
            Code::Unavailable.because(format!(
                "Longarm cannot read the answer of {host}: {error}. Check that the remote's address is current."
            ))
        })
    }

    fn refusal(&self, reply: &Reply) -> Error {
        let (host, reason, sign_in) = (&self.host, reason(reply), self.transport.how_to_sign_in());
        let status = if reason.contains("rate limit") { 429 } else { reply.status.as_u16() };
        match status {
            300..400 => Code::Unavailable
                .because(format!("{host} redirects to another site. Give the remote its current address.")),
            // The reason can repeat the login.
            401 => Code::NotAllowed.because(format!("{host} wants a login that may do this. {sign_in}")),
            403 => Code::NotAllowed.because(format!("{host} refused: {reason}. {sign_in}")),
            404 => Code::NotFound.because(format!(
                "{host} says: {reason}. If it does exist, the login may not see it. {sign_in}"
            )),
            400 | 422 => Code::InvalidArgument.because(format!("{host} refused: {reason}.")),
            405 | 406 | 409 | 412 | 423 => Code::Conflict.because(format!("{host} refused: {reason}.")),
            429 => Code::RateLimited.because(format!("{host} says: {reason}. Try again later.")),
            _ => Code::Unavailable.because(format!("{host} failed: {reason}. Try again later.")),
        }
    }
}

/// Takes a list that this service or this repository does not have for an empty one.
pub fn empty_if_absent<T>(outcome: Result<Vec<T>>) -> Result<Vec<T>> {
    outcome.or_else(|error| if error.code == Code::NotFound { Ok(Vec::new()) } else { Err(error) })
}

/// Each field can be a text, a list or an object, depending on the service and the mistake.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    message: Value,
    error: Value,
    errors: Value,
}

fn reason(reply: &Reply) -> String {
    let Complaint { message, error, errors } = serde_json::from_slice(&reply.body).unwrap_or_default();
    match sentences(&Value::Array(vec![message, error, errors]), ": ") {
        none if none.is_empty() => reply.status.to_string(),
        said => budget::brief(&said, 1200),
    }
}

fn sentences(value: &Value, separator: &str) -> String {
    let parts: Vec<_> = match value {
        Value::String(text) => return text.trim().trim_end_matches('.').into(),
        Value::Object(fields) if fields.contains_key("message") => {
            return sentences(&fields["message"], "; ");
        }
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| format!("{name} {}", sentences(it, "; "))).collect()
        }
        Value::Array(items) => {
            items.iter().map(|it| sentences(it, "; ")).filter(|it| !it.is_empty()).collect()
        }
        _ => Vec::new(),
    };
    parts.join(separator)
}

//! Keeps part of a page up to date. The page's own address, asked for as an event stream, renders that part again
//! whenever it may have changed, and sends the lines that differ.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    extract::FromRequestParts,
    http::{header::ACCEPT, request::Parts},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::stream;
use longarm_protocol::{Code, Result};
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until, timeout},
};
use uuid::Uuid;

use crate::{
    state::Gateway,
    web::{PageResult, Stamp, Visitor},
};

/// For what wakes no page: the passing of time, a device's link, a new task on another replica, a sign-out.
const RECHECK: Duration = Duration::from_secs(2);

pub trait Region: Send + 'static {
    /// The shortest time between two renderings.
    const PACE: Duration;

    fn render(&mut self, gateway: &Gateway) -> impl Future<Output = Result<String>> + Send;

    /// The tasks, peers and accounts whose changes it shows.
    fn subjects(&self) -> Vec<Uuid>;
}

pub fn html(template: impl askama::Template) -> Result<String> {
    template.render().map_err(|_| Code::Unavailable.because("The page could not be drawn. Load it again."))
}

/// A request for a page that has a live region, or for that region's changes.
pub struct Live {
    gateway: Gateway,
    visitor: Visitor,
    stamp: Stamp,
    wants_changes: bool,
}

impl FromRequestParts<Gateway> for Live {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Gateway) -> Result<Self, Response> {
        let wants_changes = parts.headers.get(ACCEPT).is_some_and(|accept| accept == "text/event-stream");
        Ok(Self {
            gateway: gateway.clone(),
            visitor: Visitor::from_request_parts(parts, gateway).await?,
            stamp: parts.extensions.get().cloned().expect("every page has one"),
            wants_changes,
        })
    }
}

impl Live {
    /// `page` puts the region's HTML into the whole page.
    pub async fn show(self, mut region: impl Region, page: impl FnOnce(String) -> PageResult) -> PageResult {
        if !self.wants_changes {
            return page(region.render(&self.gateway).await?);
        }
        let now = Instant::now();
        let feed = Feed {
            live: self,
            region,
            changed: Arc::default(),
            sent: String::new(),
            next_at: now,
            checked_at: now,
        };
        feed.changed.notify_one();
        let changes = stream::unfold(feed, |mut feed| async move {
            let stopping = feed.live.gateway.stopping.clone();
            // After any failure the browser connects again, and is sent everything.
            let change = stopping.run_until_cancelled(feed.next()).await??;
            Some((Ok::<_, Infallible>(change), feed))
        });
        Ok(([("x-accel-buffering", "no")], Sse::new(changes).keep_alive(KeepAlive::new())).into_response())
    }
}

struct Feed<R> {
    live: Live,
    region: R,
    changed: Arc<Notify>,
    sent: String,
    next_at: Instant,
    checked_at: Instant,
}

impl<R: Region> Feed<R> {
    async fn next(&mut self) -> Option<Event> {
        let gateway = &self.live.gateway;
        loop {
            sleep_until(self.next_at).await;
            let _ = timeout(RECHECK, self.changed.notified()).await;
            self.next_at = Instant::now() + R::PACE;
            if self.checked_at.elapsed() >= RECHECK {
                self.live.visitor.session(&gateway.db).await.ok()??;
                self.checked_at = Instant::now();
            }
            let html = self.live.stamp.apply(&self.region.render(gateway).await.ok()?);
            for subject in self.region.subjects() {
                // It may have changed between the rendering and now.
                if gateway.ledger.tasks.subscribers.add(subject, &self.changed) {
                    self.changed.notify_one();
                }
            }
            if html != self.sent {
                let keep =
                    html.split('\n').zip(self.sent.split('\n')).take_while(|(new, old)| new == old).count();
                let keep = if self.sent.is_empty() { 0 } else { keep };
                let change =
                    json!({ "keep": keep, "lines": html.split('\n').skip(keep).collect::<Vec<_>>() });
                self.sent = html;
                return Some(Event::default().retry(Duration::from_secs(1)).data(change.to_string()));
            }
        }
    }
}
